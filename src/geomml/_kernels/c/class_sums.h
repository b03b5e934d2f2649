/* Each class's total weight, and its sums of w v and w v vᵀ, where v is a row less the class's heaviest row.
 *
 * A stretch of rows is sorted by class. A block of one class's rows is then gathered into cache, in panels of
 * TILE_COLUMNS columns, and its outer products are added in register tiles while the next rows are fetched. Only tiles
 * that reach the upper triangle are computed. NaN and infinity show in the sums.
 */

enum { TILE_COLUMNS = 2 * DOUBLE_LANES, NARROW_STRETCH = 8192, WIDE_STRETCH = 32768 };
/* A block of narrow rows fits the L1 cache. Of wide rows, one panel does, and BAND columns fit the L2 cache. */
enum { NARROW = 128, NARROW_BYTES = 24 << 10, MOST_NARROW_ROWS = 64, WIDE_ROWS = 168, BAND = 256 };
/* Rows of a few cache lines come slowly when fetched by class, so the next stretch is fetched in the order of memory.
 * Two such stretches fit the L2 cache, unless that would leave each class a short run. */
enum { SHORT_ROW_BYTES = 256, SHORT_STRETCH_BYTES = 192 << 10, LEAST_RUN = 16 };

typedef struct {
    double *values;
    Size count, width, panel_size;
    Size row_bytes;
} Gathered;

INLINE double *place_in(const Gathered *block, Size row, Size column) {
    double *panel = block->values + (size_t)column / TILE_COLUMNS * block->panel_size;
    return panel + row * TILE_COLUMNS + (size_t)column % TILE_COLUMNS;
}

INLINE void gather(const void *row, bool doubles, const double *origin, double root, const Gathered *block, Size b,
                   double *sum) {
    const Gathered to = {block->values, .width = block->width, .panel_size = block->panel_size};
    Size j = 0;
    for (; j + DOUBLE_LANES <= to.width; j += DOUBLE_LANES) {
        Doubles gap = (cells(row, doubles, j) - DOUBLES(origin + j)) * root;
        DOUBLES(place_in(&to, b, j)) = gap;
        DOUBLES(sum + j) = add_double_product(DOUBLES(sum + j), gap, all_doubles(root));
    }
    for (; j < to.width; j++) sum[j] += root * (*place_in(&to, b, j) = (cell(row, doubles, j) - origin[j]) * root);
}

INLINE void add_to_tile(Doubles sums[TILE_ROWS][2], const double *rows, const double *columns) {
    const Doubles first = DOUBLES(columns), second = DOUBLES(columns + DOUBLE_LANES);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        sums[i][0] = add_double_product(sums[i][0], all_doubles(rows[i]), first);
        sums[i][1] = add_double_product(sums[i][1], all_doubles(rows[i]), second);
    }
}

/* Add the block's outer products to a scatter. Meanwhile fetch the `coming` rows, if narrow. */
static __attribute__((noinline)) void add_outer_products(const Gathered *block, const char *const *coming,
                                                         double *scatter) {
    const Size width = block->width, side = rounded_up(width, TILE_SIDE), count = block->count;
    /* Fetching is spread over all the tiles. */
    const Size across = (width + TILE_COLUMNS - 1) / TILE_COLUMNS;
    const Size pace = block->row_bytes / (across * (across + 1) / 2 * TILE_COLUMNS / TILE_ROWS) + 1;
    Size fetched = 0;
    for (Size band = 0; band < width; band += BAND)
        for (Size left = band; left < width; left += TILE_COLUMNS)
            for (Size top = band; top < least(least(left + TILE_COLUMNS, width), band + BAND); top += TILE_ROWS) {
                double *tile = scatter + top * side + left;
                for (int j = 0; width > NARROW && j < TILE_COLUMNS; j += 8)
                    UNROLLED for (int i = 0; i < TILE_ROWS; i++) __builtin_prefetch(tile + i * side + j, 1, 2);
                Doubles sums[TILE_ROWS][2] = {0};
                const double *columns = place_in(block, 0, left), *rows = place_in(block, 0, top);
                if (width <= NARROW)
                    for (Size b = 0; b < count; b++) {
                        __builtin_prefetch(coming[b] + fetched, 0, 2);
                        add_to_tile(sums, rows + b * TILE_COLUMNS, columns + b * TILE_COLUMNS);
                    }
                else
                    _Pragma("GCC unroll 4") for (Size b = 0; b < count; b++) {
                        __builtin_prefetch(rows + (b + 8) * TILE_COLUMNS);
                        add_to_tile(sums, rows + b * TILE_COLUMNS, columns + b * TILE_COLUMNS);
                    }
                UNROLLED for (int i = 0; i < TILE_ROWS; i++)
                    UNROLLED for (int v = 0; v < 2; v++) DOUBLES(tile + i * side + v * DOUBLE_LANES) += sums[i][v];
                fetched = least(fetched + pace, block->row_bytes - 1);
            }
}

/* Move one class's scatter into the two pooled ones. */
static void pool(double *scatter, Size side, double first_factor, double second_factor, double *pooled) {
    for (Size i = 0; i < side; i++)
        for (Size at = i * side + i / TILE_SIDE * TILE_SIDE; at < (i + 1) * side; at += DOUBLE_LANES) {
            DOUBLES(pooled + at) += DOUBLES(scatter + at) * first_factor;
            DOUBLES(pooled + side * side + at) += DOUBLES(scatter + at) * second_factor;
            DOUBLES(scatter + at) = (Doubles){0};
        }
}

/* Copy the upper triangle to the lower, a square at a time to stay in cache. */
static void mirror(double *matrix, Size side) {
    for (Size top = 0; top < side; top += TILE_SIDE)
        for (Size left = 0; left <= top; left += TILE_SIDE)
            for (Size i = top; i < top + TILE_SIDE; i++)
                for (Size j = left; j < least(left + TILE_SIDE, i); j++) matrix[i * side + j] = matrix[j * side + i];
}

static void choose_origins(Rows rows, const int64_t *codes, const double *weights, const ClassSums *sums,
                           Size *heaviest) {
    Size unseen = sums->n_classes;
    for (Size k = 0; k < sums->n_classes; k++) heaviest[k] = -1;
    for (Size i = 0; i < rows.count && (weights || unseen); i++) {
        Size *best = heaviest + codes[i];
        if (weights ? weights[i] > (*best < 0 ? 0 : weights[*best]) : *best < 0) unseen -= *best < 0, *best = i;
    }
    for (Size k = 0; k < sums->n_classes; k++)
        for (Size j = 0; heaviest[k] >= 0 && j < rows.width; j++)
            sums->origins[k * rows.width + j] = cell(row_at(rows, heaviest[k]), rows.doubles, j);
}

/* The rows of some weight from `start` to `stop`, by class. `ends` gets where each class's run ends. */
static void sort_by_class(const int64_t *codes, const double *weights, Size start, Size stop, Size n_classes,
                          Size *order, Size *ends) {
    memset(ends, 0, (n_classes + 1) * sizeof(Size));
    for (Size i = start; i < stop; i++) ends[codes[i] + 1] += !weights || weights[i] > 0;
    for (Size k = 0; k < n_classes; k++) ends[k + 1] += ends[k];
    for (Size i = start; i < stop; i++)
        if (!weights || weights[i] > 0) order[ends[codes[i]]++] = i;
}

/* Add the rows at `order[start:stop]`, which are all of class k. The rest of `order`, up to `end`, comes next, and
 * then the stretch that begins at row `next`. */
static void add_run(Rows rows, const double *weights, const Size *order, Size start, Size stop, Size end, Size next,
                    Size k, const ClassSums *sums, Gathered *block, double *scatter) {
    const bool is_short = block->row_bytes <= SHORT_ROW_BYTES;
    const double *origin = sums->origins + k * rows.width;
    double *sum = sums->sums + k * rows.width;
    for (Size at = start; at < stop;) {
        const char *coming[WIDE_ROWS];
        double total = 0;
        block->count = least(block->panel_size / TILE_COLUMNS - 1, stop - at);
        for (Size b = 0; b < block->count; b++, at++) {
            const double weight = weights ? weights[order[at]] : 1, root = weights ? sqrt(weight) : 1;
            if (rows.doubles) gather(row_at(rows, order[at]), true, origin, root, block, b, sum);
            else gather(row_at(rows, order[at]), false, origin, root, block, b, sum);
            total += weight;
            coming[b] =
                row_at(rows, is_short ? least(next + at, rows.count - 1) : order[least(at + block->count, end - 1)]);
            if (is_short) __builtin_prefetch(coming[b], 0, 2);
        }
        sums->totals[k] += total;
        add_outer_products(block, coming, scatter);
    }
}

static Size stretch_rows(Size width, Size row_bytes, Size n_classes) {
    if (row_bytes > SHORT_ROW_BYTES) return width > NARROW ? WIDE_STRETCH : NARROW_STRETCH;
    return least(most(SHORT_STRETCH_BYTES / most(row_bytes, 1), LEAST_RUN * n_classes), NARROW_STRETCH);
}

static bool class_sums(Rows rows, const int64_t *codes, const double *weights, const ClassSums *sums) {
    const Size width = rows.width, side = rounded_up(width, TILE_SIDE), n_classes = sums->n_classes;
    const Size row_bytes = width * (rows.doubles ? 8 : 4), stretch = stretch_rows(width, row_bytes, n_classes);
    /* One spare row keeps panels from starting in the same sets of the cache. */
    const Size height = 1 + (width > NARROW ? WIDE_ROWS : least(MOST_NARROW_ROWS, NARROW_BYTES / (8 * side)));
    const Size n_values = height * side + (sums->factors ? side * side : 0);
    double *values = allocate(n_values, sizeof(double));
    Gathered block = {values, 0, width, height * TILE_COLUMNS, row_bytes};
    Size *order = allocate(least(stretch, rows.count), sizeof(Size)), *ends = allocate(n_classes + 1, sizeof(Size));
    const bool ready = values && order && ends;
    if (ready) {
        memset(values, 0, n_values * sizeof(double));
        choose_origins(rows, codes, weights, sums, ends);
    }
    for (Size start = 0; ready && start < rows.count; start += stretch) {
        sort_by_class(codes, weights, start, least(start + stretch, rows.count), n_classes, order, ends);
        for (Size k = 0, at = 0; k < n_classes; at = ends[k++]) {
            if (at == ends[k]) continue;
            double *scatter = sums->factors ? values + height * side : sums->scatters + k * side * side;
            add_run(rows, weights, order, at, ends[k], ends[n_classes], start + stretch, k, sums, &block, scatter);
            if (sums->factors) pool(scatter, side, sums->factors[k], sums->factors[n_classes + k], sums->scatters);
        }
    }
    for (Size k = 0; k < (sums->factors ? 2 : n_classes); k++) mirror(sums->scatters + k * side * side, side);
    release(values), release(order), release(ends);
    return ready;
}
