/* The inner loop of the 8-bit screen, which `bytes.h` explains.
 *
 * `add_dots` adds four products to each lane. With SHORT_SUMS, each half of a lane takes two, and `joined_halves` adds
 * the halves.
 */

INLINE void screen_bytes_fixed(int n_queries, const ByteRows *rows, Size start, Size count, Size n_words,
                               const int32_t *group, float *values, Size stride) {
    const float *squares = rows->squares + start, *steps = rows->steps + start;
    const int32_t *panel = rows->panels + start * n_words;
    for (Size at = 0; at < count; at += PANEL) {
        Ints left[GROUP], right[GROUP];
        const int32_t *word = group + GROUP;
        for (Size done = 0;; done += RUN) {
            EACH_QUERY(q, n_queries) left[q] = right[q] = all_ints(word[q]);
            word += GROUP;
            const int32_t *const stop = panel + PANEL * (SHORT_SUMS ? least(RUN, n_words - done) : n_words);
            do {
                UNROLLED for (int line = 0; line < PANEL; line += 16) __builtin_prefetch(panel + AHEAD + line);
                const Ints first = INTS(panel), second = INTS(panel + LANES);
                EACH_QUERY(q, n_queries) {
                    const Ints query = all_ints(word[q]);
                    left[q] = add_dots(left[q], first, query);
                    right[q] = add_dots(right[q], second, query);
                }
                word += GROUP, panel += PANEL;
            } while (panel < stop);
#if SHORT_SUMS
            /* No register is free, so the sums of earlier runs wait where the values will go. */
            EACH_QUERY(q, n_queries) left[q] = joined_halves(left[q]), right[q] = joined_halves(right[q]);
            EACH_QUERY(q, done ? n_queries : 0)
                left[q] += INTS(values + q * stride + at), right[q] += INTS(values + q * stride + at + LANES);
            if (done + RUN >= n_words) break;
            EACH_QUERY(q, n_queries)
                INTS(values + q * stride + at) = left[q], INTS(values + q * stride + at + LANES) = right[q];
#else
            break;
#endif
        }
        EACH_QUERY(q, n_queries) {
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
