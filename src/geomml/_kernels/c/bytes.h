/* The screen in 8 bits, for Euclidean and cosine distance.
 *
 * A placed point r is rounded to r̂, whose coordinates are whole multiples of a step, and its error e ≥ |r - r̂| is kept.
 * The dot product of two rounded points is exact in integers. By the triangle inequality,
 *
 *     | |q - r| - |q̂ - r̂| | ≤ e_q + e_r.
 *
 * So a reference within a distance D has |q̂ - r̂| ≤ D + e_q + e_r. A shortlist's limit is D + e_q here.
 *
 * The screen's value is |r̂|² - 2 q̂·r̂ in floats, and adding |q̂|² gives S. The roundings on the way come to less than
 * 12 (|q̂|² + |r̂|²) / 2^24. Both squares are lowered by more than that, so S ≤ |q̂ - r̂|². And since
 * |r̂|² ≤ 2 |q̂|² + 2 |q̂ - r̂|², also |q̂ - r̂|² ≤ S + 256 (|q̂|² + S) / 2^24.
 *
 * Four columns make a word. References lie in panels of PANEL, with a row for each word. A group of queries has a row
 * of steps (times -2), a row of starting sums that undo the references' bias, and then a row for each word.
 */

#define LOWERED (1 - 0x1p-19)
#define RAISED (1 + 0x1p-16)
#define WIDEST_REACH 1e19f /* past every clipped point, and with a finite square */

typedef struct {
    double step, square, error, sum;
} Rounded;

INLINE ByteRows byte_rows(const References *references) {
    const Size padded = rounded_up(references->points.rows.count, BLOCK);
    float *packed = references->packed;
    return (ByteRows){packed, packed + padded, packed + 2 * padded, (int32_t *)(packed + 3 * padded + BLOCK)};
}

/* Room for one point while it is rounded. */
INLINE Size rounding_room(Size width) { return 2 * rounded_up(width, LANES); }

/* Write a point's words, `stride` apart. */
static Rounded round_point(const References *references, const Points *points, Size number, int steps, int bias,
                           int32_t *to, Size stride, float *scratch) {
    const Size width = points->rows.width, padded = rounded_up(width, LANES);
    FLOATS(scratch + padded - LANES) = (Floats){0};
    const double off_axis = place(references, points, number, 1, scratch, 1);
    Floats sizes = {0};
    for (Size j = 0; j < padded; j += LANES) sizes = higher(sizes, (Floats)(INTS(scratch + j) & INT32_MAX));
    const float largest = highest(sizes), step = largest / steps, inverse = largest > 1e-18f ? steps / largest : 0;
    Floats errors = {0};
    Ints squares = {0}, sums = {0};
    int32_t *wholes = (int32_t *)(scratch + padded);
    for (Size j = 0; j < padded; j += LANES) {
        /* Floats near 1.5 · 2^23 are whole numbers. */
        const Floats whole = (FLOATS(scratch + j) * inverse + 0x1.8p23f) - 0x1.8p23f;
        const Floats error = FLOATS(scratch + j) - whole * step;
        const Ints integers = __builtin_convertvector(whole, Ints);
        errors = add_product(errors, error, error), squares += integers * integers, sums += integers;
        INTS(wholes + j) = integers + bias;
    }
    uint8_t *restrict bytes = (uint8_t *)scratch;
    for (Size j = 0; j < padded; j++) bytes[j] = (uint8_t)((const int32_t *restrict)wholes)[j];
    for (Size j = 0; j < words_in(width); j++) memcpy(to + j * stride, bytes + 4 * j, 4);
    const double square = (double)step * step * total_of_ints(squares) + off_axis;
    /* The margins cover the rounding of the error's own sum, of the placing, and what underflows. */
    const double error = sqrt(total_of_floats(errors)) * (1 + 0x1p-8) + 0x1p-20 * sqrt(square) + 1e-15;
    return (Rounded){step, square * LOWERED, error, total_of_ints(sums)};
}

static bool pack_bytes(const References *references, Size start, Size stop) {
    const Size width = references->points.rows.width, count = references->points.rows.count;
    const ByteRows rows = byte_rows(references);
    float *scratch = allocate(rounding_room(width), sizeof(float));
    if (!scratch) return false;
    for (Size i = start; i < stop; i++) {
        int32_t *words = rows.panels + (i - i % PANEL) * words_in(width) + i % PANEL;
        Rounded row = {.square = INFINITY};
        if (i < count)
            row = round_point(references, &references->points, i, 127, references->bytes->bias, words, PANEL, scratch);
        else
            for (Size j = 0; j < words_in(width); j++) words[j * PANEL] = 0;
        rows.squares[i] = (float)row.square, rows.steps[i] = (float)row.step, rows.errors[i] = (float)row.error;
    }
    /* A span's blocks start anywhere, and so may reach this far. */
    if (stop >= count) memset(rows.errors + stop, 0, BLOCK * sizeof(float));
    release(scratch);
    return true;
}

/* Write a query into its group. */
static Bounds round_query(const References *references, const Points *queries, Size number, int32_t *to,
                          float *scratch) {
    const ByteScreen *bytes = references->bytes;
    const Rounded query =
        round_point(references, queries, number, bytes->query_steps, 0, to + 2 * GROUP, GROUP, scratch);
    const float step = (float)(-2 * query.step);
    memcpy(to, &step, sizeof step);
    to[GROUP] = (int32_t)(-bytes->bias * query.sum);
    return (Bounds){
        .offset = query.square,
        .slack = query.square < FAR * FAR ? (RAISED - 1) * query.square + LOST_TO_UNDERFLOW : INFINITY,
        .rounding = query.error,
    };
}

/* The limit for the references within this distance, in the screen's units. */
INLINE float limit_of_length(const Bounds *bounds, double length) {
    const double limit = (length + bounds->rounding) * RAISED;
    return limit < FAR && bounds->slack < INFINITY ? (float)limit : NO_LIMIT;
}

/* A reference may lie within the limit only if this is at most -|q̂|². */
INLINE Floats less_reach(Floats values, Floats errors, float limit) {
    const Floats reach = errors + (limit < WIDEST_REACH ? limit : WIDEST_REACH);
    return add_product(values, reach, -reach);
}

/* How far from q̂ each of `count` references can be. */
INLINE void farthest(const Bounds *bounds, const float *restrict values, const float *restrict errors, Size count,
                     float *restrict lengths) {
    const float offset = (float)bounds->offset, slack = (float)bounds->slack;
    for (Size i = 0; i < count; i++) {
        const float square = values[i] + offset;
        lengths[i] = sqrtf((square > 0 ? square : 0) * (float)RAISED + slack) + errors[i];
    }
}
