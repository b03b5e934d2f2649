/* One query's shortlist: the references that may, given the screen's error, be among its k nearest.
 *
 * References may be offered in any order. Only those left at the end are measured, unless ties make the list overflow
 * sooner.
 */

typedef struct {
    Size query;
    Bounds bounds;
    double radius;
    float limit;
    int32_t stop; /* no row from this one on can be in the answer */
    Size listed;
    float *values;
    int32_t *rows;
    Size settled; /* measured and sorted, in the answer itself */
    int64_t *found;
    double *distances;
} Shortlist;

/* What the shortlists of one call share. */
typedef struct {
    const References *references;
    const Queries *queries;
    const float *errors; /* each reference's, for the screen in 8 bits; otherwise NULL */
    Size k, full;        /* a shortlist is pruned once it is this long */
    float *minima, *lengths, *listed_errors;
    double *query;
    Measured measured, spare;
    Effort *effort;
} Search;

INLINE void tighten(Shortlist *list, float limit) { list->limit = limit < list->limit ? limit : list->limit; }

INLINE float limit_of_distance(const Search *search, const Bounds *bounds, double distance) {
    const double truth = truth_of(search->references, distance);
    return search->errors ? limit_of_length(bounds, sqrt(truth)) : limit_of_truth(bounds, truth);
}

/* Measure the listed references from `first` on, and merge them into the answer. */
static void settle_from(const Search *search, Shortlist *list, Size first) {
    const Measured all = search->measured;
    const Size k = search->k, before = list->settled, listed = list->listed - first;
    const int32_t *rows = list->rows + first;
    measure(search->references, &search->queries->points, list->query, rows, listed, all.distances + before,
            search->query);
    search->effort->measured += listed, list->listed = first;
    const double last = before < k ? list->radius : list->distances[k - 1];
    const int64_t last_row = before < k ? INT32_MAX : list->found[k - 1];
    /* Only the scan in floats measures rows in their order. */
    const bool in_order = search->references->route == FLOAT_SCAN, ties_matter = before < k || !in_order;
    Size count = before;
    for (Size i = 0; i < listed; i++) {
        const double distance = all.distances[before + i];
        all.distances[count] = distance, all.rows[count] = rows[i];
        count += ties_matter ? (distance < last) | ((distance == last) & (rows[i] < last_row)) : distance < last;
    }
    if (count == before) return;
    for (Size i = 0; i < before; i++) all.distances[i] = list->distances[i], all.rows[i] = (int32_t)list->found[i];
    const Measured best = sorted(all, search->spare, count);
    if (!in_order) order_ties(best, best.rows == all.rows ? search->spare : all, count, k);
    list->settled = least(count, k);
    for (Size i = 0; i < list->settled; i++) list->distances[i] = best.distances[i], list->found[i] = best.rows[i];
    if (count < k) return;
    /* No later row can displace an exact copy. */
    if (best.distances[k - 1] == 0) list->stop = best.rows[k - 1];
    tighten(list, limit_of_distance(search, &list->bounds, best.distances[k - 1]));
}

/* Pad the list to whole vectors, and return that length. */
INLINE Size padded_length(const Search *search, Shortlist *list) {
    FLOATS(list->values + list->listed) = all_floats(INFINITY);
    if (search->errors) {
        for (Size i = 0; i < list->listed; i++) search->listed_errors[i] = search->errors[list->rows[i]];
        FLOATS(search->listed_errors + list->listed) = (Floats){0};
    }
    return rounded_up(list->listed, LANES);
}

/* Drop what lies beyond the limit. `length` is the list's padded length. */
INLINE void drop(const Search *search, Shortlist *list, Size length) {
    const float *compared = search->errors ? search->lengths : list->values;
    const float limit = search->errors ? (float)-list->bounds.offset : list->limit;
    for (Size i = 0; search->errors && i < length; i += LANES)
        FLOATS(search->lengths + i) =
            less_reach(FLOATS(list->values + i), FLOATS(search->listed_errors + i), list->limit);
    const Size listed = list->listed;
    Size kept = 0;
    for (Size i = 0; i < listed; i++) {
        const bool within = compared[i] <= limit;
        list->values[kept] = list->values[i], list->rows[kept] = list->rows[i];
        kept += within;
    }
    list->listed = kept;
}

/* Lower the limit to suit the k-th best on the list, and drop what lies beyond it. */
static void prune(const Search *search, Shortlist *list, Size enough) {
    const Bounds *bounds = &list->bounds;
    const Size length = padded_length(search, list);
    if (search->errors) {
        farthest(bounds, list->values, search->listed_errors, length, search->lengths);
        const float kth = kth_bound(search->lengths, length, search->k, enough);
        tighten(list, limit_of_length(bounds, kth + bounds->rounding));
    } else
        tighten(list, limit_of_value(bounds, kth_bound(list->values, length, search->k, enough)));
    drop(search, list, length);
}

/* In 8 bits, measuring the likeliest rows halves the margin for the rest. */
static void settle_likeliest(const Search *search, Shortlist *list) {
    const Size k = search->k, listed = list->listed;
    if (search->errors && listed > k + k / 4 + 2) {
        const float likely = kth_bound(list->values, padded_length(search, list), k, k + k / 8 + 1);
        Size others = 0;
        for (Size i = 0; i < listed; i++) {
            const float value = list->values[i];
            const int32_t row = list->rows[i];
            list->values[i] = list->values[others], list->rows[i] = list->rows[others];
            list->values[others] = value, list->rows[others] = row;
            others += value > likely;
        }
        settle_from(search, list, others);
        drop(search, list, padded_length(search, list));
    }
}

/* List the `hits` of one block. Its rows are `rows`, or without those, the ones from `start`. */
INLINE void list_hits(const Search *search, Shortlist *list, uint64_t hits, const float *values, const int32_t *rows,
                      Size start) {
    const Size k = search->k;
    Size listed = list->listed;
    for (; hits; hits &= hits - 1, listed++) {
        const int i = __builtin_ctzll(hits);
        list->values[listed] = values[i], list->rows[listed] = rows ? rows[i] : (int32_t)(start + i);
    }
    list->listed = listed;
    if (listed < search->full) return;
    prune(search, list, k + k / 8 + 1);
    if (2 * list->listed > k + search->full) settle_likeliest(search, list);
    if (2 * list->listed > k + search->full) settle_from(search, list, 0);
}

static void finish(const Search *search, Shortlist *list) {
    /* Measuring a few short rows is quicker than ruling them out. */
    if ((list->listed - search->k) * (search->queries->points.rows.width + 32) > 256)
        prune(search, list, search->k + 1);
    settle_likeliest(search, list);
    settle_from(search, list, 0);
    for (Size i = list->settled; i < search->k; i++) list->found[i] = 0, list->distances[i] = INFINITY;
}

/* Start a query's one list, or its lists for inside and outside its span. Their `values` and `rows` are in place. */
static void open_lists(const Search *search, Shortlist *lists, Size query, Bounds bounds) {
    const Queries *queries = search->queries;
    for (Size side = 0; side < (queries->spans ? 2 : 1); side++) {
        const Size answer = side * queries->points.rows.count + query;
        const double radius = queries->radii ? queries->radii[answer] : INFINITY;
        lists[side] = (Shortlist){
            .query = query, .bounds = bounds, .radius = radius, .stop = radius < 0 ? 0 : INT32_MAX,
            .limit = radius < 0 ? -INFINITY : limit_of_distance(search, &bounds, radius),
            .values = lists[side].values, .rows = lists[side].rows,
            .found = queries->found + answer * search->k, .distances = queries->distances + answer * search->k,
        };
    }
}
