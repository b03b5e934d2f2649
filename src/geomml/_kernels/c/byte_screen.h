/* The inner loop of the 8-bit screen, which `bytes.h` explains. `add_dots` adds four products to each lane's sum. */

INLINE void screen_bytes_fixed(int n_queries, const ByteRows *rows, Size start, Size count, Size n_words,
                               const int32_t *group, float *values, Size stride) {
    const float *squares = rows->squares + start, *steps = rows->steps + start;
    const int32_t *panel = rows->panels + start * n_words;
    for (Size at = 0; at < count; at += PANEL) {
        Ints left[GROUP], right[GROUP];
        UNROLLED for (int q = 0; q < n_queries; q++) left[q] = right[q] = all_ints(group[GROUP + q]);
        const int32_t *word = group + 2 * GROUP;
        for (Size j = 0; j < n_words; j++, word += GROUP, panel += PANEL) {
            UNROLLED for (int line = 0; line < PANEL; line += 16) __builtin_prefetch(panel + AHEAD + line);
            const Ints first = INTS(panel), second = INTS(panel + LANES);
            UNROLLED for (int q = 0; q < n_queries; q++) {
                const Ints query = all_ints(word[q]);
                left[q] = add_dots(left[q], first, query);
                right[q] = add_dots(right[q], second, query);
            }
        }
        UNROLLED for (int q = 0; q < n_queries; q++) {
            const Floats step = (Floats)all_ints(group[q]);
            UNROLLED for (int half = 0; half < PANEL; half += LANES) {
                const Floats dots = __builtin_convertvector(half ? right[q] : left[q], Floats);
                FLOATS(values + q * stride + at + half) =
                    add_product(FLOATS(squares + at + half), dots * FLOATS(steps + at + half), step);
            }
        }
    }
}

static void screen_bytes(const ByteRows *rows, Size start, Size count, Size n_words, const int32_t *group,
                         Size n_queries, float *values, Size stride) {
    if (n_queries > 2) screen_bytes_fixed(GROUP, rows, start, count, n_words, group, values, stride);
    else screen_bytes_fixed(2, rows, start, count, n_words, group, values, stride);
}
