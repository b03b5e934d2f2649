/* The distance that defines an answer.
 *
 * It is taken in doubles, in one fixed order and with no fused multiply-add, so that every path and the NumPy twin
 * agree to the last bit. Column j goes to partial sum j mod 8, leftover columns go to the last partial sums, and the
 * eight are folded in halves. Fewer than eight columns are summed in turn.
 */

enum { PARTS = 8, PART_VECTORS = PARTS / DOUBLE_LANES };

static const int64_t LAST_PARTS[2 * PARTS] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};

INLINE double joined(Distance distance, double a, double b) { return distance == CHEBYSHEV ? (a > b ? a : b) : a + b; }

INLINE Doubles both(Distance distance, Doubles a, Doubles b) {
    if (distance == CHEBYSHEV) return pick_doubles(a > b, a, b);
    return a + b;
}

INLINE Doubles with_gaps(Distance distance, Doubles parts, Doubles gaps) {
    if (distance == EUCLIDEAN || distance == COSINE) return parts + gaps * gaps;
    return both(distance, parts, (Doubles)((Longs)gaps & INT64_MAX));
}

INLINE double with_gap(Distance distance, double total, double gap) {
    return joined(distance, total, distance == EUCLIDEAN || distance == COSINE ? gap * gap : fabs(gap));
}

/* The sum or the largest of the gaps (query - row * factor) * zoom, or the sum of their squares. */
INLINE double gap_total(Distance distance, const double *query, const void *row, bool doubles, Size width,
                        double factor, double zoom) {
    if (width < PARTS) {
        double total = 0;
        for (Size j = 0; j < width; j++)
            total = with_gap(distance, total, (query[j] - cell(row, doubles, j) * factor) * zoom);
        return total;
    }
    Doubles parts[PART_VECTORS] = {0};
    for (Size j = 0; j + PARTS <= width; j += PARTS)
        UNROLLED for (int v = 0; v < PART_VECTORS; v++) {
            Size at = j + v * DOUBLE_LANES;
            parts[v] = with_gaps(distance, parts[v], (DOUBLES(query + at) - cells(row, doubles, at) * factor) * zoom);
        }
    if (width % PARTS)
        UNROLLED for (int v = 0; v < PART_VECTORS; v++) {
            Size at = width - PARTS + v * DOUBLE_LANES;
            Doubles gaps = (DOUBLES(query + at) - cells(row, doubles, at) * factor) * zoom;
            Longs leftover = *(Longs *)(LAST_PARTS + width % PARTS + v * DOUBLE_LANES);
            parts[v] = with_gaps(distance, parts[v], (Doubles)((Longs)gaps & leftover));
        }
    UNROLLED for (int half = PART_VECTORS / 2; half; half /= 2)
        UNROLLED for (int v = 0; v < half; v++) parts[v] = both(distance, parts[v], parts[v + half]);
    Doubles total = parts[0];
#if VECTOR_BYTES == 64
    total = both(distance, total, SHUFFLED(total, 4, 5, 6, 7, 0, 1, 2, 3));
    total = both(distance, total, SHUFFLED(total, 2, 3, 0, 1, 6, 7, 4, 5));
#elif VECTOR_BYTES == 32
    total = both(distance, total, SHUFFLED(total, 2, 3, 0, 1));
#endif
    return joined(distance, total[0], total[1]);
}

/* For gaps whose squares overflow or underflow. */
static double zoomed_length(const double *query, const void *row, bool doubles, Size width, double zoom) {
    return sqrt(gap_total(EUCLIDEAN, query, row, doubles, width, 1, zoom)) / zoom;
}

INLINE double root_of(double square, const double *query, const void *row, bool doubles, Size width) {
    if (square >= 0x1p-900 && square <= DBL_MAX) return sqrt(square);
    return zoomed_length(query, row, doubles, width, square < 1 ? 0x1p600 : 0x1p-600);
}

/* Long rows from all over a large table would each wait for memory. */
INLINE bool worth_prefetching(Rows rows, const int32_t *index, Size count) {
    if (rows.width < 16 || rows.count * rows.width < 1 << 17 || !count) return false;
    return rows.width > 128 || abs(index[count - 1] - index[0]) > 32 * count;
}

INLINE void prefetch_ahead(Rows rows, const int32_t *index, Size i, Size count) {
    const Size ahead = rows.width > 128 ? 1 : 8;
    for (Size next = i ? i + ahead : 1; next < least(i + ahead + 1, count); next++) prefetch_row(rows, index[next]);
}

INLINE void totals(Distance distance, Rows rows, bool doubles, const double *query, const int32_t *index, Size count,
                   double *distances) {
    rows.doubles = doubles;
    const bool prefetching = worth_prefetching(rows, index, count);
    for (Size i = 0; i < count; i++) {
        if (prefetching) prefetch_ahead(rows, index, i, count);
        distances[i] = gap_total(distance, query, row_at(rows, index[i]), doubles, rows.width, 1, 1);
    }
}

INLINE void measure_typed(const References *references, bool doubles, const double *query, bool directed,
                          const int32_t *index, Size count, double *distances) {
    const Rows rows = references->points.rows;
    switch (references->distance) {
    case MANHATTAN: totals(MANHATTAN, rows, doubles, query, index, count, distances); break;
    case CHEBYSHEV: totals(CHEBYSHEV, rows, doubles, query, index, count, distances); break;
    case EUCLIDEAN:
        totals(EUCLIDEAN, rows, doubles, query, index, count, distances);
        for (Size i = 0; i < count; i++)
            distances[i] = root_of(distances[i], query, row_at(rows, index[i]), doubles, rows.width);
        break;
    case COSINE:
        for (Size i = 0, prefetching = worth_prefetching(rows, index, count); i < count; i++) {
            if (prefetching) prefetch_ahead(rows, index, i, count);
            const double factor = references->points.factors[index[i]];
            const double square = gap_total(COSINE, query, row_at(rows, index[i]), doubles, rows.width, factor, 1);
            distances[i] = directed && factor ? square / 2 : 1;
        }
    }
}

/* From one query to some references. `scratch` has room for a row. */
static void measure(const References *references, const Points *queries, Size number, const int32_t *index,
                    Size count, double *distances, double *scratch) {
    const Rows rows = queries->rows;
    const double factor = queries->factors ? queries->factors[number] : 1;
    const double *query = rows.doubles ? row_at(rows, number) : NULL;
    if (!rows.doubles || factor != 1) {
        for (Size j = 0; j < rows.width; j++) scratch[j] = cell(row_at(rows, number), rows.doubles, j) * factor;
        query = scratch;
    }
    if (references->points.rows.doubles) measure_typed(references, true, query, factor != 0, index, count, distances);
    else measure_typed(references, false, query, factor != 0, index, count, distances);
}

static bool lengths(Rows rows, double *found) {
    double *zeros = calloc(rows.width + 1, sizeof(double));
    if (!zeros) return false;
    for (Size i = 0; i < rows.count; i++) {
        const double square = gap_total(EUCLIDEAN, zeros, row_at(rows, i), rows.doubles, rows.width, 1, 1);
        found[i] = root_of(square, zeros, row_at(rows, i), rows.doubles, rows.width);
    }
    free(zeros);
    return true;
}
