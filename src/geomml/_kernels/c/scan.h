/* The scan, in floats or in 8 bits: a batch of queries passes over all the references, one tile at a time.
 *
 * A tile fits the L2 cache, and a group's screened values for it stay in cache too.
 */

enum { MOST_TILE = 2048, TILE_BYTES = 384 << 10, STRIDE = MOST_TILE + LANES };

INLINE Floats compared(const float *values, const float *errors, Size at, float limit) {
    return errors ? less_reach(FLOATS(values + at), FLOATS(errors + at), limit) : FLOATS(values + at);
}

/* For each block of `count` references from `start`, the greatest error in each lane. */
static void find_widest(const Search *search, Size start, Size count, float *widest) {
    for (Size block = 0; search->errors && block < count; block += BLOCK) {
        const float *errors = search->errors + start + block;
        Floats high = FLOATS(errors);
        UNROLLED for (int i = LANES; i < BLOCK; i += LANES) high = higher(high, FLOATS(errors + i));
        FLOATS(widest + block / BLOCK * LANES) = high;
    }
}

INLINE void collect_fixed(const Search *search, Shortlist *list, const float *values, const float *errors,
                          const float *widest, Size start, Size count) {
    Size blocks[MOST_TILE / BLOCK + 1], n_blocks = 0;
    const float first_limit = list->limit, floor = (float)-list->bounds.offset;
    for (Size block = 0; block < count; block += BLOCK) {
        Floats low = FLOATS(values + block);
        UNROLLED for (int i = LANES; i < BLOCK; i += LANES) low = lower(low, FLOATS(values + block + i));
        if (errors) low = less_reach(low, FLOATS(widest + (size_t)block / BLOCK * LANES), first_limit);
        blocks[n_blocks] = block;
        n_blocks += lanes_within(low, all_floats(errors ? floor : first_limit)) != 0;
    }
    for (Size b = 0; b < n_blocks && start + blocks[b] < list->stop; b++) {
        const Floats limit = all_floats(errors ? floor : list->limit);
        uint64_t hits = 0;
        UNROLLED for (int i = 0; i < BLOCK; i += LANES)
            hits |= (uint64_t)lanes_within(compared(values, errors, blocks[b] + i, list->limit), limit) << i;
        list_hits(search, list, hits, values + blocks[b], NULL, start + blocks[b]);
    }
}

/* Take in the screened values of `count` references from `start`. `count` is a multiple of BLOCK. */
static void collect(const Search *search, Shortlist *list, const float *values, const float *widest, Size start,
                    Size count) {
    if (start >= list->stop) return;
    const Bounds *bounds = &list->bounds;
    const bool first = list->limit == NO_LIMIT && count >= search->k;
    if (!search->errors) {
        if (first) list->limit = limit_of_value(bounds, first_bound(values, count, search->k, search->minima));
        collect_fixed(search, list, values, NULL, NULL, start, count);
        return;
    }
    if (first) {
        farthest(bounds, values, search->errors + start, count, search->lengths);
        const float kth = first_bound(search->lengths, count, search->k, search->minima);
        list->limit = limit_of_length(bounds, kth + bounds->rounding);
    }
    collect_fixed(search, list, values, search->errors + start, widest, start, count);
}

static void blank(float *values, Size start, Size stop) {
    for (Size i = start; i < stop; i++) values[i] = INFINITY;
}

/* One query's values for a tile go to its one list, or to the lists for inside and outside its span. */
static void deal(const Search *search, Shortlist *lists, float *values, const float *widest, Size start, Size count) {
    const Queries *queries = search->queries;
    const Size query = lists->query;
    if (queries->own_rows && queries->own_rows[query] >= start && queries->own_rows[query] < start + count)
        values[queries->own_rows[query] - start] = INFINITY;
    if (queries->spans) {
        const Size first = most(queries->spans[2 * query], start) - start;
        const Size length = least(most(queries->spans[2 * query + 1], start), start + count) - start - first;
        if (length == count) {
            collect(search, lists, values, widest, start, count);
            return;
        }
        if (length > 0) {
            float inside[MOST_TILE], widest_inside[MOST_TILE / BLOCK * LANES];
            find_widest(search, start + first, length, widest_inside);
            memcpy(inside, values + first, length * sizeof(float));
            blank(inside, length, rounded_up(length, BLOCK));
            blank(values, first, first + length);
            collect(search, lists, inside, widest_inside, start + first, rounded_up(length, BLOCK));
        }
        lists++;
    }
    collect(search, lists, values, widest, start, count);
}

/* What to add to a tile's values, so that the rows which may not be found lie infinitely far away. */
static void bar(const Search *search, Size start, Size count, float *restrict barred) {
    const uint8_t *among = search->queries->among + start;
    const Size real = least(count, search->references->points.rows.count - start);
    for (Size i = 0; i < real; i++) barred[i] = among[i] ? 0 : INFINITY;
    blank(barred, real, count);
}

/* `lists` has room for `batch` queries, a multiple of GROUP. */
static bool scan(const Search *search, Shortlist *lists, Size batch) {
    const References *references = search->references;
    const Queries *queries = search->queries;
    const Size width = queries->points.rows.width, n_queries = queries->points.rows.count;
    const Size n_references = rounded_up(references->points.rows.count, BLOCK), sides = queries->spans ? 2 : 1;
    const ByteRows bytes = search->errors ? byte_rows(references) : (ByteRows){0};
    const Size n_words = search->errors ? query_words(references->bytes, width) : width; /* of one query */
    const Size tile = least(MOST_TILE, rounded_up(TILE_BYTES / (4 * n_words + 4) + 1, BLOCK));
    void *groups = calloc(batch * n_words + 1, 4);
    float *values = allocate((GROUP + 2) * STRIDE + rounding_room(width), sizeof(float));
    const bool ready = groups && values;

    for (Size first = 0; ready && first < n_queries; first += batch) {
        float *widest = values + GROUP * STRIDE, *barred = widest + STRIDE;
        int32_t *wholes = (int32_t *)(barred + STRIDE);
        const Size count = least(batch, n_queries - first);
        for (Size q = 0; q < count; q++) {
            const Size at = q / GROUP * GROUP * n_words + q % GROUP;
            const Bounds bounds =
                search->errors ? round_query(references, &queries->points, first + q, (int32_t *)groups + at, wholes)
                               : place_query(references, &queries->points, first + q, (float *)groups + at);
            open_lists(search, lists + q * sides, first + q, bounds);
        }
        for (Size start = 0; start < n_references; start += tile) {
            const Size length = least(tile, n_references - start);
            if (queries->among) bar(search, start, length, barred);
            find_widest(search, start, length, widest);
            for (Size group = 0; group < count; group += GROUP) {
                const Size members = least(GROUP, count - group);
                const void *words = (const int32_t *)groups + group * n_words;
                if (search->errors)
                    references->bytes->screen(&bytes, start, length, words_in(width), words, members, values, STRIDE);
                else screen(references, start, length, words, members, values, STRIDE);
                for (Size q = 0; q < members; q++) {
                    float *own = values + q * STRIDE;
                    for (Size i = 0; queries->among && i < length; i += LANES) FLOATS(own + i) += FLOATS(barred + i);
                    deal(search, lists + (group + q) * sides, own, widest, start, length);
                }
            }
        }
        for (Size list = 0; list < count * sides; list++) finish(search, lists + list);
    }
    search->effort->screened += n_queries * n_references * width;
    free(groups), release(values);
    return ready;
}
