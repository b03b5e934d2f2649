/* The screen in 8 bits, for Euclidean and cosine distance.
 *
 * A placed point r is rounded to r̂, whose coordinates are whole multiples of a step, and its error e ≥ |r - r̂| is
 * kept. The dot product of two rounded points is exact in integers. By the triangle inequality,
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
 *
 * Without an instruction that adds four products at once, adding in 16 bits saves a third of the work. Each RUN of
 * words then has its own starting sums. Those sums may wrap around on the way, so long as they end in range. A sum
 * is the dot product of 32 bytes from each point, and so is at most the product of their lengths, which `Grid` limits.
 */

/* The most steps in one coordinate, and the greatest length in steps of the 32 that share a short sum, or 0. */
typedef struct {
    float steps, length;
} Grid;

/* Rounding lengthens 32 coordinates by up to 2.83, and 245.83 · 132.83 < 2^15.
 * A pair of products, which would saturate rather than wrap, is at most 2 · 255 · 64 < 2^15. */
static const Grid FULL_GRID = {127, 0}, SHORT_REFERENCES = {127, 243}, SHORT_QUERIES = {64, 130};

#define LOWERED (1 - 0x1p-19)
#define RAISED (1 + 0x1p-16)
#define WIDEST_REACH 1e19f /* past every clipped point, and with a finite square */

typedef struct {
    double step, square, error;
} Rounded;

INLINE ByteRows byte_rows(const References *references) {
    const Size padded = rounded_up(references->points.rows.count, BLOCK);
    float *packed = references->packed;
    return (ByteRows){packed, packed + padded, packed + 2 * padded, (int32_t *)(packed + 3 * padded + BLOCK)};
}

/* Of one query in its group. */
INLINE Size query_words(const ByteScreen *bytes, Size width) {
    return 1 + words_in(width) + (bytes->short_sums ? rounded_up(words_in(width), RUN) / RUN : 1);
}

/* Room for one point while it is rounded. */
INLINE Size rounding_room(Size width) { return 2 * rounded_up(width, LANES); }

/* Whether each lane's column falls in the first half of its word. */
INLINE Ints first_halves(void) {
    Ints first;
    UNROLLED for (int lane = 0; lane < LANES; lane++) first[lane] = -(lane % 4 < 2);
    return first;
}

/* The inverse of the finest step that keeps a placed point on the grid. */
INLINE float steps_per_unit(const float *placed, Size padded, Grid grid) {
    Floats sizes = {0};
    for (Size j = 0; j < padded; j += LANES) sizes = higher(sizes, (Floats)(INTS(placed + j) & INT32_MAX));
    const float largest = highest(sizes), inverse = largest > 1e-18f ? grid.steps / largest : 0;
    float longest = grid.length * grid.length;
    for (Size run = 0; grid.length && run < padded; run += 4 * RUN) {
        Floats squares = {0};
        for (Size j = run; j < least(run + 4 * RUN, padded); j += LANES)
            squares = add_product(squares, FLOATS(placed + j) * inverse, FLOATS(placed + j) * inverse);
        const float first = total_of_floats((Floats)((Ints)squares & first_halves()));
        const float second = total_of_floats((Floats)((Ints)squares & ~first_halves()));
        longest = first > longest ? first : longest, longest = second > longest ? second : longest;
    }
    return grid.length ? inverse * (grid.length / sqrtf(longest)) : inverse;
}

/* Round a point. Its whole numbers of steps go in `wholes`, which is `rounding_room` long. */
static Rounded round_point(const References *references, const Points *points, Size number, Grid grid,
                           int32_t *wholes) {
    const Size padded = rounded_up(points->rows.width, LANES);
    float *placed = (float *)(wholes + padded);
    FLOATS(placed + padded - LANES) = (Floats){0};
    const double off_axis = place(references, points, number, 1, placed, 1);
    const float inverse = steps_per_unit(placed, padded, grid), step = inverse ? 1 / inverse : 0;
    Floats errors = {0};
    Ints squares = {0};
    for (Size j = 0; j < padded; j += LANES) {
        /* Floats near 1.5 · 2^23 are whole numbers. */
        const Floats whole = (FLOATS(placed + j) * inverse + 0x1.8p23f) - 0x1.8p23f;
        const Floats error = FLOATS(placed + j) - whole * step;
        INTS(wholes + j) = __builtin_convertvector(whole, Ints);
        errors = add_product(errors, error, error), squares += INTS(wholes + j) * INTS(wholes + j);
    }
    const double square = (double)step * step * total_of_ints(squares) + off_axis;
    /* The margins cover the rounding of the error's own sum, of the placing, and what underflows. */
    const double error = sqrt(total_of_floats(errors)) * (1 + 0x1p-8) + 0x1p-20 * sqrt(square) + 1e-15;
    return (Rounded){step, square * LOWERED, error};
}

/* Write whole numbers as words, `stride` apart. */
INLINE void write_words(const int32_t *restrict wholes, Size n_words, int bias, int32_t *restrict to, Size stride) {
    for (Size first = 0; first < n_words; first += RUN) {
        uint8_t bytes[4 * RUN];
        const Size count = least(RUN, n_words - first);
        for (Size j = 0; j < 4 * count; j++) bytes[j] = (uint8_t)(wholes[4 * first + j] + bias);
        for (Size j = 0; j < count; j++) memcpy(to + (first + j) * stride, bytes + 4 * j, 4);
    }
}

static bool pack_bytes(const References *references, Size start, Size stop) {
    const Size width = references->points.rows.width, count = references->points.rows.count;
    const ByteRows rows = byte_rows(references);
    const Grid grid = references->bytes->short_sums ? SHORT_REFERENCES : FULL_GRID;
    int32_t *wholes = allocate(rounding_room(width), sizeof(int32_t));
    if (!wholes) return false;
    for (Size i = start; i < stop; i++) {
        Rounded row = {.square = INFINITY};
        if (i < count) row = round_point(references, &references->points, i, grid, wholes);
        else memset(wholes, 0, 4 * words_in(width) * sizeof(int32_t));
        int32_t *words = rows.panels + (i - i % PANEL) * words_in(width) + i % PANEL;
        write_words(wholes, words_in(width), references->bytes->bias, words, PANEL);
        rows.squares[i] = (float)row.square, rows.steps[i] = (float)row.step, rows.errors[i] = (float)row.error;
    }
    /* A span's blocks start anywhere, and so may reach this far. */
    if (stop >= count) memset(rows.errors + stop, 0, BLOCK * sizeof(float));
    release(wholes);
    return true;
}

/* Write a query into its group. */
static Bounds round_query(const References *references, const Points *queries, Size number, int32_t *to,
                          int32_t *wholes) {
    const ByteScreen *bytes = references->bytes;
    const Rounded query =
        round_point(references, queries, number, bytes->short_sums ? SHORT_QUERIES : FULL_GRID, wholes);
    const float step = (float)(-2 * query.step);
    memcpy(to, &step, sizeof step);
    const Size n_words = words_in(queries->rows.width), run = bytes->short_sums ? RUN : n_words;
    for (Size first = 0; first < n_words; first += run, to += (run + 1) * GROUP) {
        const Size count = least(run, n_words - first);
        uint32_t low = 0, high = 0;
        for (const int32_t *word = wholes + 4 * first; word < wholes + 4 * (first + count); word += 4)
            low -= bytes->bias * (word[0] + word[1]), high -= bytes->bias * (word[2] + word[3]);
        to[GROUP] = (int32_t)(bytes->short_sums ? high << 16 | (uint16_t)low : low + high);
        write_words(wholes + 4 * first, count, 0, to + 2 * GROUP, GROUP);
    }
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
    for (Size i = 0; i < count; i++) lengths[i] = sqrtf(fabsf(values[i] + offset) * (float)RAISED + slack) + errors[i];
}
