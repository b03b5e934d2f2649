/* Exact nearest neighbours, ordered by distance and then by row. Every route gives the same answer. */

enum { MOST_BATCH = 40 * GROUP, BATCH_BYTES = 1 << 20 };

/* Lay out the references from `start` to `stop`. Each is a multiple of BLOCK, or the number of references. */
static bool pack(const References *references, const int64_t *order, Size start, Size stop) {
    if (references->route == BYTE_SCAN) return pack_bytes(references, start, rounded_up(stop, BLOCK));
    if (references->route == BOXES) pack_boxes(references, order, start, stop);
    else pack_floats(references, start, rounded_up(stop, BLOCK));
    return true;
}

/* Among boxes a close limit saves visits. In 8 bits many rows stay within the error, and measuring one is dear. */
static Size length_when_full(const References *references, Size k) {
    if (references->route == BYTE_SCAN) return 2 * k + 12 + (k + 12) * least(references->points.rows.width / 24, 32);
    return references->route == BOXES ? k + k / 4 + 3 : 2 * k + 12;
}

static bool search(const References *references, const Queries *queries, Effort *effort) {
    const Size width = queries->points.rows.width, k = queries->k, sides = queries->spans ? 2 : 1;
    const Size full = length_when_full(references, k);
    const Size room = rounded_up(full + BLOCK + LANES, LANES), merged = k + room;
    const Size fitting = least(least(queries->points.rows.count, MOST_BATCH), BATCH_BYTES / (8 * room * sides));
    const Size batch = references->route == BOXES ? 2 : rounded_up(fitting + 1, GROUP), n_lists = batch * sides;

    float *floats = allocate(2 * STRIDE + (n_lists + 2) * room, sizeof(float));
    int32_t *rows = calloc(n_lists * room + 2 * merged, sizeof(int32_t));
    double *doubles = calloc(width + 2 * merged, sizeof(double));
    Shortlist *lists = allocate(n_lists, sizeof(Shortlist));
    bool done = floats && rows && doubles && lists;
    if (done) {
        for (Size i = 0; i < n_lists; i++)
            lists[i].values = floats + i * room, lists[i].rows = rows + 2 * merged + i * room;
        float *spare = floats + n_lists * room;
        const Search state = {
            references, queries, references->route == BYTE_SCAN ? byte_rows(references).errors : NULL, k, full,
            .minima = spare, .listed_errors = spare + STRIDE, .lengths = spare + STRIDE + room,
            .query = doubles + 2 * merged, .measured = {doubles, rows}, .spare = {doubles + merged, rows + merged},
            .effort = effort,
        };
        if (references->route == BOXES) descend(&state, lists);
        else done = scan(&state, lists, batch);
    }
    release(floats), free(rows), free(doubles), release(lists);
    return done;
}
