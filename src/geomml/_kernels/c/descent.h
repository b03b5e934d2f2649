/* The search among boxes. One query goes down the tree, nearest child first, and skips all that lies past its limit. */

enum { STAGE = 8 }; /* axes between two looks at whether a box can be left */

typedef struct {
    const Search *search;
    Shortlist *lists;
    Tree tree;
    float limit; /* the wider of the lists' */
    Size screened;
    float query[MOST_BOXED_WIDTH];
} Descent;

INLINE Floats with_axis(Distance distance, Floats values, Floats gaps) {
    if (distance == EUCLIDEAN) return add_product(values, gaps, gaps);
    return with_column(distance, values, (Floats){0}, gaps);
}

INLINE uint64_t hits_within(const float *values, float limit) {
    uint64_t hits = 0;
    UNROLLED for (int i = 0; i < BLOCK; i += LANES)
        hits |= (uint64_t)lanes_within(FLOATS(values + i), all_floats(limit)) << i;
    return hits;
}

INLINE void find_limit(Descent *descent) {
    const Shortlist *lists = descent->lists;
    descent->limit = lists[descent->search->queries->spans && lists[1].limit > lists[0].limit].limit;
}

/* Offer a box's values to the query's lists. */
static void offer(Descent *descent, const float *values, const int32_t *rows) {
    const Search *search = descent->search;
    const Queries *queries = search->queries;
    const Size query = descent->lists->query;
    const int32_t own = queries->own_rows ? (int32_t)queries->own_rows[query] : -1;
    const int32_t first = queries->spans ? (int32_t)queries->spans[2 * query] : 0;
    const int32_t stop = queries->spans ? (int32_t)queries->spans[2 * query + 1] : INT32_MAX;
    for (int side = 0; side < (queries->spans ? 2 : 1); side++) {
        Shortlist *list = descent->lists + side;
        float allowed[BLOCK];
        UNROLLED for (int i = 0; i < BLOCK; i += LANES) {
            const Ints numbers = INTS(rows + i), on_side = ((numbers >= first) & (numbers < stop)) ^ -side;
            const Ints wanted = on_side & (numbers != own) & (numbers < list->stop);
            FLOATS(allowed + i) = pick_floats(wanted, FLOATS(values + i), all_floats(INFINITY));
        }
        for (uint64_t hits = queries->among ? hits_within(allowed, list->limit) : 0; hits; hits &= hits - 1) {
            static const float BARRED[2] = {INFINITY, 0};
            allowed[__builtin_ctzll(hits)] += BARRED[queries->among[rows[__builtin_ctzll(hits)]] != 0];
        }
        const Size k = search->k;
        if (list->limit == NO_LIMIT && k <= BLOCK)
            list->limit = limit_of_value(&list->bounds, kth_bound(allowed, BLOCK, k, k + k / 8 + 1));
        list_hits(search, list, hits_within(allowed, list->limit), allowed, rows, 0);
    }
    find_limit(descent);
}

INLINE void visit_box(Distance distance, Descent *descent, Size number) {
    enum { VECTORS = BLOCK / LANES };
    const References *references = descent->search->references;
    const Size width = references->points.rows.width;
    const float *box = box_at(references, number);
    Floats values[VECTORS] = {0};
    if (references->points.factors)
        UNROLLED for (int v = 0; v < VECTORS; v++) values[v] = FLOATS(box + BLOCK + v * LANES);
    for (Size axis = 0; axis < width;) {
        for (const Size stop = least(axis + STAGE, width); axis < stop; axis++) {
            const Floats query = all_floats(descent->query[axis]);
            UNROLLED for (int v = 0; v < VECTORS; v++)
                values[v] = with_axis(distance, values[v], query - FLOATS(box + (axis + 2) * BLOCK + v * LANES));
        }
        descent->screened += STAGE * BLOCK;
        Floats low = values[0];
        UNROLLED for (int v = 1; v < VECTORS; v++) low = lower(low, values[v]);
        if (!lanes_within(low, all_floats(descent->limit))) return;
    }
    float found[BLOCK];
    UNROLLED for (int v = 0; v < VECTORS; v++) FLOATS(found + v * LANES) = values[v];
    descent->screened += 2 * STAGE * BLOCK;
    offer(descent, found, (const int32_t *)box);
}

/* The distances to a node's children, rounded down so that their last bits can hold each child's number. */
INLINE void reach_children(Distance distance, const Descent *descent, const float *node, int32_t *keys) {
    static const int32_t NUMBERS[FAN] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (int child = 0; child < FAN; child += LANES) {
        Floats sums[2] = {0};
        UNROLLED for (int axis = 0; axis < HEAD; axis++) {
            const Floats query = all_floats(descent->query[axis]);
            const float *sides = node + 2 * axis * FAN + child;
            const Floats nearest = higher(lower(query, FLOATS(sides + FAN)), FLOATS(sides));
            sums[axis % 2] = with_axis(distance, sums[axis % 2], nearest - query);
        }
        Floats total = sums[0] + sums[1];
        if (distance == CHEBYSHEV) total = higher(sums[0], sums[1]);
        INTS(keys + child) = ((Ints)total & -FAN) | INTS(NUMBERS + child);
    }
}

static void visit_node(Descent *descent, Size level, Size number);

INLINE void visit_node_by(Distance distance, Descent *descent, Size level, Size number) {
    int32_t keys[FAN], places[FAN], children[FAN];
    reach_children(distance, descent, descent->tree.nodes[level] + number * NODE_SIZE, keys);
    descent->screened += 3 * HEAD * FAN;
    /* Each child's place is the number that come before it. */
    UNROLLED for (int i = 0; i < FAN; i += LANES) {
        Ints before = {0};
        UNROLLED for (int other = 0; other < FAN; other++) before -= keys[other] < INTS(keys + i);
        INTS(places + i) = before;
    }
    UNROLLED for (int i = 0; i < FAN; i++) children[places[i]] = keys[i];
    for (int i = 0; i < FAN; i++) {
        const int32_t bits = children[i] & -FAN, child = children[i] % FAN;
        float reach;
        memcpy(&reach, &bits, sizeof reach);
        if (reach > descent->limit) return;
        if (level) visit_node(descent, level - 1, number * FAN + child);
        else visit_box(distance, descent, number * FAN + child);
    }
}

static void visit_node(Descent *descent, Size level, Size number) {
    switch (descent->search->references->distance) {
    case MANHATTAN: visit_node_by(MANHATTAN, descent, level, number); break;
    case CHEBYSHEV: visit_node_by(CHEBYSHEV, descent, level, number); break;
    default: visit_node_by(EUCLIDEAN, descent, level, number);
    }
}

/* `lists` has room for two queries: one's listed rows are fetched from memory while the next goes down the tree. */
static void descend(const Search *search, Shortlist *lists) {
    const Points *queries = &search->queries->points;
    const Size sides = search->queries->spans ? 2 : 1;
    Descent descent = {search, lists, tree_of(search->references)};
    for (Size query = 0; query <= queries->rows.count; query++) {
        descent.lists = lists + query % 2 * sides;
        if (query < queries->rows.count) {
            open_lists(search, descent.lists, query, turn_query(search->references, queries, query, descent.query));
            find_limit(&descent);
            visit_node(&descent, descent.tree.levels - 1, 0);
            for (const Shortlist *list = descent.lists; list < descent.lists + sides; list++)
                for (Size i = 0; i < list->listed; i++) prefetch_row(search->references->points.rows, list->rows[i]);
        }
        for (Size side = 0; query && side < sides; side++) finish(search, lists + (query - 1) % 2 * sides + side);
    }
    search->effort->screened += descent.screened;
}
