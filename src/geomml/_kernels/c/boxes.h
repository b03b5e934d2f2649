/* Boxes of nearby references, and the tree above them. `descent.h` searches it.
 *
 * Placed points are turned onto `axes`, the widest first. They are halved along whichever of the HEAD leading axes is
 * widest, until a part is one box of BLOCK. A box has a row of the references' numbers, a row of starting values for
 * the cosine, and a row for each axis. A node has the least and the greatest coordinates of its FAN children, for each
 * leading axis. The nodes follow the boxes, level by level from the lowest.
 *
 * The value of a reference is its distance itself (squared, for Euclidean and cosine), summed axis by axis. So every
 * partial sum bounds it from below, as does the distance to a box that holds it.
 *
 * With u = 2^-24, placing and turning move a point p by at most c u |p|, where c = √width (width + 3). For Manhattan
 * and Chebyshev distance the axes are only the columns in another order, and c = 1. A reference at a distance D from
 * the query q has a length of at most |q| + D, so that distance changes by at most c u (2 |q| + D). Summing adds a
 * share of (width + 3) u.
 */

enum { MOST_LEVELS = 8, AXIS_SAMPLE = 32 };

typedef struct {
    Size levels;
    float *nodes[MOST_LEVELS];
    Size children[MOST_LEVELS]; /* of all the level's nodes together */
} Tree;

INLINE float *box_at(const References *references, Size box) {
    return references->packed + box * BLOCK * (references->points.rows.width + 2);
}

static Tree tree_of(const References *references) {
    Size count = rounded_up(references->points.rows.count, BLOCK) / BLOCK;
    Tree tree = {0};
    float *nodes = box_at(references, count);
    do {
        tree.nodes[tree.levels] = nodes, tree.children[tree.levels++] = count;
        count = parents_of(count), nodes += count * NODE_SIZE;
    } while (count > 1);
    return tree;
}

/* Write a point's coordinates on the first `n_axes`, a multiple of HEAD. It returns what `place` does. */
INLINE double turn(const References *references, const Points *points, Size number, Size n_axes, float *to) {
    const Size width = points->rows.width, stride = rounded_up(width, HEAD);
    enum { VECTORS = HEAD / LANES, CHAINS = 4 };
    float placed[MOST_BOXED_WIDTH];
    const double off_axis = place(references, points, number, 1, placed, 1);
    for (Size first = 0; first < n_axes; first += HEAD) {
        Floats sums[CHAINS][VECTORS] = {0};
        for (Size j = 0; j < width; j += CHAINS)
            UNROLLED for (int c = 0; c < CHAINS; c++)
                UNROLLED for (int v = 0; v < VECTORS; v++) {
                    if (j + c >= width) continue;
                    const Floats axes = FLOATS(references->axes + (j + c) * stride + first + v * LANES);
                    sums[c][v] = add_product(sums[c][v], all_floats(placed[j + c]), axes);
                }
        UNROLLED for (int v = 0; v < VECTORS; v++)
            FLOATS(to + first + v * LANES) = (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]);
    }
    return off_axis;
}

static void project(const References *references, const Points *points, float *heads) {
    for (Size i = 0; i < points->rows.count; i++) turn(references, points, i, HEAD, heads + i * HEAD);
}

static Bounds turn_query(const References *references, const Points *queries, Size number, float *to) {
    const Size width = queries->rows.width, padded = rounded_up(width, HEAD);
    const bool squared = is_squared(references->distance);
    const double off_axis = turn(references, queries, number, padded, to);
    Floats sizes = {0};
    for (Size j = 0; j < padded; j += LANES)
        if (squared) sizes += FLOATS(to + j) * FLOATS(to + j);
        else sizes += (Floats)(INTS(to + j) & INT32_MAX);
    const double size = total_of_floats(sizes) + off_axis, moved = squared ? sqrt(width) * (width + 3) * 0x1p-24 : 0;
    /* Squaring leaves a term 4 c u |q| D, which is at most D² / 1024 + 4096 (c u |q|)². */
    Bounds bounds = {.error = (squared ? 0x1p-10 + 4 * moved : 0) + (2. * width + 16) * 0x1p-24, .offset = off_axis};
    const double slack = squared ? 5000 * moved * moved * size + 0x1p-20 * off_axis : 0x1p-22 * size;
    bounds.far = squared ? FAR * FAR : FAR;
    bounds.slack = size < bounds.far ? slack + LOST_TO_UNDERFLOW : INFINITY;
    return bounds;
}

static int widest_axis(const float *heads, const int64_t *order, Size count) {
    const Size step = count / AXIS_SAMPLE + 1;
    float spreads[HEAD];
    for (int first = 0; first < HEAD; first += LANES) {
        const Floats origin = FLOATS(heads + (uint32_t)order[0] * (Size)HEAD + first);
        Floats sums = {0}, squares = {0};
        for (Size i = 0; i < count; i += step) {
            const Floats gaps = FLOATS(heads + (uint32_t)order[i] * (Size)HEAD + first) - origin;
            sums += gaps, squares = add_product(squares, gaps, gaps);
        }
        FLOATS(spreads + first) = squares - sums * (sums / (float)((count + step - 1) / step));
    }
    int widest = 0;
    for (int axis = 1; axis < HEAD; axis++) widest = spreads[axis] > spreads[widest] ? axis : widest;
    return widest;
}

/* Move the `wanted` least keys to the front. Pivots are drawn at random, since tables often come sorted. */
static void select_least(int64_t *keys, Size count, Size wanted) {
    for (uint32_t seed = 1; wanted > 0 && wanted < count;) {
        int64_t *drawn[3];
        for (int i = 0; i < 3; i++) drawn[i] = keys + ((seed = seed * 1664525 + 1013904223) * (uint64_t)count >> 32);
        const bool first_low = *drawn[0] < *drawn[1], second_low = *drawn[1] < *drawn[2];
        int64_t *middle = drawn[first_low == second_low ? 1 : first_low == (*drawn[0] < *drawn[2]) ? 2 : 0];
        const int64_t pivot = *middle;
        *middle = keys[count - 1];
        Size below = 0;
        for (Size i = 0; i < count - 1; i++) {
            const int64_t key = keys[i];
            keys[i] = keys[below], keys[below] = key;
            below += key < pivot;
        }
        keys[count - 1] = keys[below], keys[below] = pivot;
        if (wanted <= below) count = below;
        else keys += below + 1, count -= below + 1, wanted -= below + 1;
    }
}

/* While rows are arranged, the upper half of each entry holds the coordinate that it is being sorted by. */
static void halve(const float *heads, int64_t *order, Size count, Size part) {
    if (count <= part) return;
    Size node = part;
    while (node * FAN < count) node *= FAN;
    const int axis = widest_axis(heads, order, count);
    for (Size i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, heads + (uint32_t)order[i] * (Size)HEAD + axis, sizeof bits);
        order[i] = (bits < 0 ? bits ^ INT32_MAX : bits) * ((int64_t)1 << 32) + (uint32_t)order[i];
    }
    const Size half = (count + node) / (2 * node) * node;
    select_least(order, count, half);
    halve(heads, order, half, part);
    halve(heads, order + half, count - half, part);
}

/* Reorder some row numbers so that each run of `part` lies close together, as does each run of FAN runs, and so on. */
static void arrange(const float *heads, int64_t *order, Size count, Size part) {
    halve(heads, order, count, part);
    for (Size i = 0; i < count; i++) order[i] = (uint32_t)order[i];
}

/* Fill the boxes from `start` to `stop` with the rows in `order`, and their places in the lowest nodes. */
static void pack_boxes(const References *references, const int64_t *order, Size start, Size stop) {
    const Rows rows = references->points.rows;
    float *const nodes = tree_of(references).nodes[0];
    for (; start < stop; start += BLOCK, order += BLOCK) {
        const Size number = start / BLOCK, count = least(BLOCK, stop - start);
        float *box = box_at(references, number), *node = nodes + number / FAN * NODE_SIZE + number % FAN;
        float turned[MOST_BOXED_WIDTH], lows[HEAD], highs[HEAD];
        for (int axis = 0; axis < HEAD; axis++) lows[axis] = INFINITY, highs[axis] = -INFINITY;
        if (count < BLOCK) memset(box, 0, BLOCK * (rows.width + 2) * sizeof(float));
        for (Size i = count; i < BLOCK; i++) box[2 * BLOCK + i] = INFINITY;
        for (Size i = 0; i < count; i++) {
            prefetch_row(rows, order[least(i + 6, stop - start - 1)]);
            const int32_t row = (int32_t)order[i];
            memcpy(box + i, &row, sizeof row);
            box[BLOCK + i] = (float)turn(references, &references->points, row, rounded_up(rows.width, HEAD), turned);
            for (Size j = 0; j < rows.width; j++) box[(j + 2) * BLOCK + i] = turned[j];
            UNROLLED for (int axis = 0; axis < HEAD; axis += LANES) {
                FLOATS(lows + axis) = lower(FLOATS(lows + axis), FLOATS(turned + axis));
                FLOATS(highs + axis) = higher(FLOATS(highs + axis), FLOATS(turned + axis));
            }
        }
        for (int axis = 0; axis < HEAD; axis++)
            node[2 * axis * FAN] = lows[axis], node[(2 * axis + 1) * FAN] = highs[axis];
    }
}

/* Fill the upper nodes, once every box is packed. A missing child lies infinitely far away. */
static void nest(const References *references) {
    const Tree tree = tree_of(references);
    for (Size level = 0; level < tree.levels; level++)
        for (Size child = level ? 0 : tree.children[0]; child < rounded_up(tree.children[level], FAN); child++)
            for (int axis = 0; axis < HEAD; axis++) {
                float low = INFINITY, high = -INFINITY;
                for (int i = 0; child < tree.children[level] && i < FAN; i++) {
                    const float *sides = tree.nodes[level - 1] + child * NODE_SIZE + 2 * axis * FAN + i;
                    low = sides[0] < low ? sides[0] : low, high = sides[FAN] > high ? sides[FAN] : high;
                }
                float *sides = tree.nodes[level] + child / FAN * NODE_SIZE + 2 * axis * FAN + child % FAN;
                sides[0] = low, sides[FAN] = high;
            }
}
