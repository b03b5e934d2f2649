/* Boosted trees, for a block of rows at once: every split is applied to every row, so nothing branches.
 * twin.py states the rule.
 */

enum { TREE_VECTORS = 4, TREE_ROWS = TREE_VECTORS * LANES };

/* `columns` and `sums` hold TREE_ROWS values for each column and each output. */
INLINE void credit_splits(const Splits *splits, const float *columns, uint32_t *sums, const int n_vectors) {
    typedef uint32_t Sums __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias)); /* these may wrap */
    for (Size tree = 0; tree < splits->n_trees; tree++) {
        Ints leaves[TREE_VECTORS] = {0};
        for (Size step = 0, i = tree * splits->per_tree; step < splits->per_tree && splits->leaves[i] >= 0; step++, i++) {
            const Ints parent = all_ints(splits->leaves[i]), child = all_ints((int32_t)step + 1);
            const Ints low = all_ints(splits->credits[2 * i]), high = all_ints(splits->credits[2 * i + 1]);
            const Floats threshold = all_floats(splits->thresholds[i]);
            const float *values = columns + splits->columns[i] * TREE_ROWS;
            uint32_t *own = sums + splits->outputs[i] * TREE_ROWS;
            UNROLLED for (int v = 0; v < n_vectors; v++) {
                const Ints reached = leaves[v] == parent, above = reached & (FLOATS(values + v * LANES) > threshold);
                *(Sums *)(own + v * LANES) += (Sums)((reached & low) ^ (above & (low ^ high)));
                leaves[v] ^= above & (parent ^ child);
            }
        }
    }
}

static bool tree_credits(Rows rows, const Splits *splits, Size n_outputs, int32_t *credits) {
    float *columns = allocate((rows.width + n_outputs) * TREE_ROWS, 4);
    if (!columns) return false;
    uint32_t *sums = (uint32_t *)(columns + rows.width * TREE_ROWS);
    memset(columns, 0, rows.width * TREE_ROWS * 4);
    for (Size start = 0; start < rows.count; start += TREE_ROWS) {
        const Size count = least(TREE_ROWS, rows.count - start);
        memset(sums, 0, n_outputs * TREE_ROWS * 4);
        for (Size i = 0; i < count; i++) {
            const void *row = row_at(rows, start + i);
            for (Size j = 0; j < rows.width; j++) columns[j * TREE_ROWS + i] = (float)cell(row, rows.doubles, j);
        }
        if (count <= LANES) credit_splits(splits, columns, sums, 1);
        else credit_splits(splits, columns, sums, TREE_VECTORS);
        for (Size i = 0; i < count; i++)
            for (Size j = 0; j < n_outputs; j++) credits[(start + i) * n_outputs + j] = (int32_t)sums[j * TREE_ROWS + i];
    }
    release(columns);
    return true;
}
