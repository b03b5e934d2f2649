/* KernelGMML's kernel: the distance, the exponential and the sum in one pass. twin.py states the formulas.
 *
 * Distances are summed from differences, so float32 keeps them exact to six digits wherever the points lie.
 */

enum { PAIR_ROWS = 4, PAIR_COLUMNS = 2 * LANES };

typedef struct {
    Floats distances, decays;
} Decays;

/* For `n_rows` rows from `first`, and PAIR_COLUMNS points from `start`. */
INLINE void decays_of(const Covariances *given, Size first, const int n_rows, Size start, Decays found[][2]) {
    Floats sums[PAIR_ROWS][2] = {0};
    const Size width = given->rows.width;
    const float *rows = (const float *)given->rows.values + first * width;
    for (Size j = 0; j < width; j++) {
        const float *column = given->columns + j * given->padded + start;
        UNROLLED for (int i = 0; i < PAIR_ROWS; i++) UNROLLED for (int v = 0; v < 2; v++) if (i < n_rows) {
            const Floats step = FLOATS(column + v * LANES) - rows[i * width + j];
            sums[i][v] = add_product(sums[i][v], step, step);
        }
    }
    UNROLLED for (int i = 0; i < PAIR_ROWS; i++) UNROLLED for (int v = 0; v < 2; v++) if (i < n_rows) {
        Floats distances = lower(sums[i][v], all_floats(FAINTEST * FAINTEST));
        UNROLLED for (int lane = 0; lane < LANES; lane++) distances[lane] = sqrtf(distances[lane]);
        found[i][v] = (Decays){distances, exponentials(-distances)};
    }
}

/* The cube of a decay below this would be subnormal, and slow. */
#define LEAST_CUBED 1e-10f

INLINE Floats rough_part(const Covariances *given, Decays at) {
    const Floats decays = higher(at.decays, all_floats(LEAST_CUBED));
    return given->rough * at.decays * (decays * decays);
}

INLINE Floats smooth_part(const Covariances *given, Decays at) { return given->smooth * at.decays * (1 + at.distances); }

INLINE void add_lanes(float *sums, Floats values, Size count) {
    if (count >= LANES) FLOATS(sums) += values;
    else for (Size lane = 0; lane < count; lane++) sums[lane] += values[lane];
}

INLINE void store_lanes(float *cells, Floats values, Size count) {
    if (count >= LANES) FLOATS(cells) = values;
    else for (Size lane = 0; lane < count; lane++) cells[lane] = values[lane];
}

INLINE void add_rows(const Covariances *given, Size first, const int n_rows, Size count, float *total, float *parts) {
    const Size size = given->rows.count * count;
    for (Size start = 0; start < count; start += PAIR_COLUMNS) {
        Decays found[PAIR_ROWS][2];
        decays_of(given, first, n_rows, start, found);
        for (int i = 0; i < n_rows; i++) for (int v = 0; v < 2 && start + v * LANES < count; v++) {
            const Decays at = found[i][v];
            const Floats smooth = smooth_part(given, at), rough = rough_part(given, at);
            const Size place = (first + i) * count + start + v * LANES, left = count - start - v * LANES;
            add_lanes(total + place, smooth + rough, left);
            if (!parts) continue;
            store_lanes(parts + place, smooth, left);
            store_lanes(parts + size + place, rough, left);
            store_lanes(parts + 2 * size + place, given->smooth * at.decays + 3 * rough / (at.distances + CUSP), left);
        }
    }
}

static void add_covariances(const Covariances *given, Size count, float *total, float *parts) {
    Size first = 0;
    for (; first + PAIR_ROWS <= given->rows.count; first += PAIR_ROWS) add_rows(given, first, PAIR_ROWS, count, total, parts);
    for (; first < given->rows.count; first++) add_rows(given, first, 1, count, total, parts);
}

/* `values` has room for PAIR_ROWS rows of covariances. The sums are in float64, since their terms nearly cancel. */
INLINE void sum_rows(const Covariances *given, Size first, const int n_rows, float *values, const double *coefficients,
                     Size n_outcomes, double *sums) {
    const Size padded = given->padded;
    for (Size start = 0; start < padded; start += PAIR_COLUMNS) {
        Decays found[PAIR_ROWS][2];
        decays_of(given, first, n_rows, start, found);
        for (int i = 0; i < n_rows; i++) for (int v = 0; v < 2; v++)
            FLOATS(values + i * padded + start + v * LANES) = smooth_part(given, found[i][v]) + rough_part(given, found[i][v]);
    }
    for (Size k = 0; k < n_outcomes; k++) {
        Doubles totals[PAIR_ROWS] = {0};
        for (Size j = 0; j < padded; j += DOUBLE_LANES) UNROLLED for (int i = 0; i < PAIR_ROWS; i++) if (i < n_rows)
            totals[i] = add_double_product(totals[i], cells(values + i * padded, false, j), DOUBLES(coefficients + k * padded + j));
        for (int i = 0; i < n_rows; i++) {
            double total = 0;
            for (int lane = 0; lane < DOUBLE_LANES; lane++) total += totals[i][lane];
            sums[(first + i) * n_outcomes + k] = total;
        }
    }
}

static bool covariance_sums(const Covariances *given, const double *coefficients, Size n_outcomes, double *sums) {
    float *values = allocate(PAIR_ROWS * given->padded, 4);
    if (!values) return false;
    Size first = 0;
    for (; first + PAIR_ROWS <= given->rows.count; first += PAIR_ROWS)
        sum_rows(given, first, PAIR_ROWS, values, coefficients, n_outcomes, sums);
    for (; first < given->rows.count; first++) sum_rows(given, first, 1, values, coefficients, n_outcomes, sums);
    release(values);
    return true;
}
