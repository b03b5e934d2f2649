/* The screen: distances in floats, fast and with a known error.
 *
 * Points are centred and scaled. References lie in panels of PANEL: a row of starting values, then a row for each
 * column. A GROUP of queries meets a panel wholly in registers. For Euclidean and cosine distance the screen's value is
 * |r|² - 2 q·r, which is the squared distance less |q|².
 *
 * Write T for a true distance (squared, in those two cases), and Q for the query's own distance from the centre. The
 * screen errs by at most e (Q + T), with e = (8 width + 32) / 2^24. No other reference enters that bound, so one wild
 * row harms no other's answer.
 */

#define NO_LIMIT FLT_MAX /* lets every reference through, but not padding, which is infinite */
#define CLIP 1e15        /* coordinates are cut off here, so that their squares stay finite */
#define FAR 1e13         /* a query or a limit this far out may be misled by clipped coordinates */
#define LOST_TO_UNDERFLOW 1e-30

/* What turns a query's screened values into bounds. */
typedef struct {
    double error, slack, offset, far;
    double rounding; /* how far the query moved when it was rounded to 8 bits */
} Bounds;

INLINE void place_typed(const void *row, bool doubles, Size width, double factor, const double *centre, double scale,
                        float *to, Size step, float sign) {
    Size j = 0;
    for (; j + DOUBLE_LANES <= width; j += DOUBLE_LANES) {
        Doubles value = (cells(row, doubles, j) * factor - DOUBLES(centre + j)) * scale;
        value = pick_doubles(value < CLIP, value, all_doubles(CLIP));
        value = pick_doubles(value > -CLIP, value, all_doubles(-CLIP));
        const HalfFloats placed = __builtin_convertvector(value, HalfFloats) * sign;
        UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++) to[(j + lane) * step] = placed[lane];
    }
    for (; j < width; j++) {
        double value = (cell(row, doubles, j) * factor - centre[j]) * scale;
        value = value < CLIP ? value : CLIP;
        to[j * step] = (float)(value > -CLIP ? value : -CLIP) * sign;
    }
}

/* Write a point's screen coordinates, times `sign`, `step` floats apart. Returns what to add to its squared length: a
 * point with no direction stands one unit off along an axis of its own, and so at a cosine distance of 1 from all. */
INLINE double place(const References *references, const Points *points, Size number, float sign, float *to, Size step) {
    const Rows rows = points->rows;
    const double factor = points->factors ? points->factors[number] : 1;
    const double *centre = references->centre, scale = references->scale;
    if (rows.doubles) place_typed(row_at(rows, number), true, rows.width, factor, centre, scale, to, step, sign);
    else place_typed(row_at(rows, number), false, rows.width, factor, centre, scale, to, step, sign);
    return factor ? 0 : scale * scale;
}

/* Lay out the references from `start` to `stop`, both multiples of BLOCK. */
static void pack_floats(const References *references, Size start, Size stop) {
    const Size width = references->points.rows.width, count = references->points.rows.count;
    for (; start < stop; start += PANEL) {
        float *panel = references->packed + start * (width + 1);
        if (start + PANEL > count) memset(panel, 0, PANEL * (width + 1) * sizeof(float));
        for (Size i = 0; i < PANEL; i++)
            panel[i] = start + i >= count
                           ? INFINITY
                           : (float)place(references, &references->points, start + i, 1, panel + PANEL + i, PANEL);
        if (!is_squared(references->distance)) continue;
        Floats left = FLOATS(panel), right = FLOATS(panel + LANES);
        for (const float *column = panel + PANEL; column < panel + PANEL * (width + 1); column += PANEL) {
            left = add_product(left, FLOATS(column), FLOATS(column));
            right = add_product(right, FLOATS(column + LANES), FLOATS(column + LANES));
        }
        FLOATS(panel) = left, FLOATS(panel + LANES) = right;
    }
}

/* Write a query into its group, where one column's values lie side by side. */
static Bounds place_query(const References *references, const Points *queries, Size number, float *to) {
    const Size width = queries->rows.width;
    const bool squared = is_squared(references->distance);
    double size = place(references, queries, number, squared ? -2 : 1, to, GROUP);
    for (Size j = 0; j < width; j++) size += squared ? 0.25 * to[j * GROUP] * to[j * GROUP] : fabsf(to[j * GROUP]);
    Bounds bounds = {.error = (8. * width + 32) * 0x1p-24, .offset = squared ? size : 0};
    bounds.far = squared ? FAR * FAR : FAR;
    bounds.slack = size < bounds.far && bounds.error < 0.25 ? bounds.error * size + LOST_TO_UNDERFLOW : INFINITY;
    return bounds;
}

/* No reference within a true distance T has a screened value above this. */
INLINE float limit_of_truth(const Bounds *bounds, double truth) {
    double limit = truth * (1 + bounds->error) + bounds->slack;
    return limit < bounds->far ? (float)(limit - bounds->offset) : NO_LIMIT;
}

/* The same, for references no farther than one with this screened value. */
INLINE float limit_of_value(const Bounds *bounds, float value) {
    return limit_of_truth(bounds, (value + bounds->offset + bounds->slack) * (1 + 2 * bounds->error));
}

/* The T of a measured distance. */
INLINE double truth_of(const References *references, double distance) {
    const double scale = references->scale, scaled = distance * scale;
    if (references->distance == COSINE) return 2 * scaled * scale;
    return references->distance == EUCLIDEAN ? scaled * scaled : scaled;
}

INLINE Floats with_column(Distance distance, Floats value, Floats query, Floats references) {
    if (distance == EUCLIDEAN) return add_product(value, query, references);
    Floats gap = (Floats)((Ints)(references - query) & INT32_MAX);
    if (distance == MANHATTAN) return value + gap;
    return higher(value, gap);
}

INLINE void screen_fixed(Distance distance, int n_queries, const float *group, const float *panel, Size count,
                         Size width, float *values, Size stride) {
    for (Size start = 0; start < count; start += PANEL) {
        Floats left[GROUP], right[GROUP];
        EACH_QUERY(q, n_queries) left[q] = FLOATS(panel), right[q] = FLOATS(panel + LANES);
        panel += PANEL;
        for (const float *column = group; column < group + width * GROUP; column += GROUP, panel += PANEL) {
            UNROLLED for (int line = 0; line < PANEL; line += 16) __builtin_prefetch(panel + AHEAD + line);
            Floats first = FLOATS(panel), second = FLOATS(panel + LANES);
            EACH_QUERY(q, n_queries) {
                Floats query = all_floats(column[q]);
                left[q] = with_column(distance, left[q], query, first);
                right[q] = with_column(distance, right[q], query, second);
            }
        }
        EACH_QUERY(q, n_queries) {
            FLOATS(values + q * stride + start) = left[q];
            FLOATS(values + q * stride + start + LANES) = right[q];
        }
    }
}

INLINE void screen_by(Distance distance, Size n_queries, const float *group, const float *panels, Size count,
                      Size width, float *values, Size stride) {
    if (n_queries > 2) screen_fixed(distance, GROUP, group, panels, count, width, values, stride);
    else screen_fixed(distance, 2, group, panels, count, width, values, stride);
}

/* A group's values for `count` references from `start`, one query every `stride` floats. */
static __attribute__((noinline)) void screen(const References *references, Size start, Size count, const float *group,
                                             Size n_queries, float *values, Size stride) {
    const Size width = references->points.rows.width;
    const float *panels = references->packed + start * (width + 1);
    switch (references->distance) {
    case MANHATTAN: screen_by(MANHATTAN, n_queries, group, panels, count, width, values, stride); break;
    case CHEBYSHEV: screen_by(CHEBYSHEV, n_queries, group, panels, count, width, values, stride); break;
    default: screen_by(EUCLIDEAN, n_queries, group, panels, count, width, values, stride);
    }
}
