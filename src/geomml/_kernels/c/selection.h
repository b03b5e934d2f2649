/* Selection without a heap, whose branches would cost more than the distances. */

/* The k-th least of BLOCK / 2 values: the greatest that has fewer than k below it. */
INLINE float kth_of_few(const float *values, Size k) {
    enum { VECTORS = BLOCK / 2 / LANES };
    Ints below[VECTORS] = {0};
    for (int j = 0; j < BLOCK / 2; j++)
        UNROLLED for (int v = 0; v < VECTORS; v++) below[v] -= values[j] < FLOATS(values + v * LANES);
    Floats highs = all_floats(-INFINITY);
    UNROLLED for (int v = 0; v < VECTORS; v++)
        highs = higher(highs, pick_floats(below[v] < (int32_t)k, FLOATS(values + v * LANES), highs));
    return highest(highs);
}

/* A value that at least k of these are within, and if a few halvings can find one, at most `enough`. NO_LIMIT if fewer
 * than k are finite. `count` is a multiple of LANES. */
static float kth_bound(const float *values, Size count, Size k, Size enough) {
    const Floats finite = all_floats(NO_LIMIT);
    Floats lows = finite, highs = -finite;
    Size within = 0;
    for (Size i = 0; i < count; i += LANES) {
        Floats some = FLOATS(values + i);
        lows = lower(lows, some);
        highs = higher(highs, pick_floats(some <= finite, some, -finite));
        within += count_lanes(lanes_within(some, finite));
    }
    if (within < k) return NO_LIMIT;
    float low = lowest(lows), high = highest(highs);
    for (int step = 0; within > enough && step < 24; step++) {
        /* Past the usual few steps, a wild value is likely to be stretching the range. */
        float middle = low + (high - low) * (step < 10 ? 0.5f : 0.03125f);
        Size under = 0;
        for (Size i = 0; i < count; i += LANES)
            under += count_lanes(lanes_within(FLOATS(values + i), all_floats(middle)));
        Ints holds = (Ints){0} - (under >= k);
        high = pick_floats(holds, all_floats(middle), all_floats(high))[0];
        low = pick_floats(holds, all_floats(low), all_floats(middle))[0];
        within = under >= k ? under : within;
    }
    return high;
}

/* The same for many values: the k-th least of some groups' minima is a close bound. `count` is a multiple of BLOCK. */
static float first_bound(const float *values, Size count, Size k, float *minima) {
    const Size groups = rounded_up(5 * k / 2, BLOCK / 2);
    if (2 * groups > count) return kth_bound(values, count, k, k + k / 4 + 2);
    for (Size group = 0; group < groups; group += PANEL) {
        Floats left = FLOATS(values + group), right = FLOATS(values + group + LANES);
        for (Size i = group + groups; i < count; i += groups)
            left = lower(left, FLOATS(values + i)), right = lower(right, FLOATS(values + i + LANES));
        FLOATS(minima + group) = left, FLOATS(minima + group + LANES) = right;
    }
    if (groups == BLOCK / 2) return kth_of_few(minima, k);
    return kth_bound(minima, groups, k, k + k / 8 + 1);
}

/* Measured references, with room for a vector's overrun. */
typedef struct {
    double *distances;
    int32_t *rows;
} Measured;

enum { RANKED = 32 };

/* Each entry's place is the number of entries that belong before it. */
static void sort_run(Measured from, Measured to, Size start, Size count) {
    static const int64_t numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const double *distances = from.distances + start;
    for (Size i = 0; i < count; i += DOUBLE_LANES) {
        const Doubles own = DOUBLES(distances + i);
        const Size end = least(i + DOUBLE_LANES, count);
        Longs places = {0};
        for (Size j = 0; j < i; j++) places -= distances[j] <= own;
        for (Size j = i; j < end; j++)
            places -= (distances[j] < own) | ((distances[j] == own) & (*(Longs *)numbers > (int64_t)(j - i)));
        for (Size j = end; j < count; j++) places -= distances[j] < own;
        for (Size j = i; j < end; j++) {
            to.distances[start + places[j - i]] = distances[j];
            to.rows[start + places[j - i]] = from.rows[start + j];
        }
    }
}

/* Each step waits for the last, so two runs are merged from both ends at once while neither can run out. */
INLINE void merge(Measured from, Measured to, Size start, Size middle, Size stop) {
    Size left = start, right = middle, last_left = middle - 1, last_right = stop - 1;
    for (Size steps = least(middle - start, stop - middle); steps; steps--) {
        const bool later = from.distances[right] < from.distances[left];
        const bool earlier = from.distances[last_right] < from.distances[last_left];
        const Size first = left + ((right - left) & -(Size)later);
        const Size last = last_right + ((last_left - last_right) & -(Size)earlier);
        to.distances[start] = from.distances[first], to.rows[start++] = from.rows[first];
        to.distances[--stop] = from.distances[last], to.rows[stop] = from.rows[last];
        right += later, left += !later, last_left -= earlier, last_right -= !earlier;
    }
    for (; left <= last_left && right <= last_right; start++) {
        const bool later = from.distances[right] < from.distances[left];
        const Size first = left + ((right - left) & -(Size)later);
        to.distances[start] = from.distances[first], to.rows[start] = from.rows[first];
        right += later, left += !later;
    }
    for (Size next = left <= last_left ? left : right; start < stop; start++, next++)
        to.distances[start] = from.distances[next], to.rows[start] = from.rows[next];
}

/* A stable sort by distance, which must not be NaN. It returns whichever of the two lists holds the result. */
INLINE Measured sorted(Measured from, Measured to, Size count) {
    for (Size start = 0; start < count; start += RANKED) sort_run(from, to, start, least(RANKED, count - start));
    for (Size run = RANKED; run < count; run *= 2) {
        Measured emptied = from;
        from = to, to = emptied;
        for (Size start = 0; start < count; start += 2 * run)
            merge(from, to, start, least(start + run, count), least(start + 2 * run, count));
    }
    return to;
}

/* Among the first k of a sorted list, put tied rows in order. */
static __attribute__((noinline)) void order_ties(Measured list, Measured spare, Size count, Size k) {
    for (Size start = 0, stop; start < least(count, k); start = stop) {
        const double tie = list.distances[start];
        for (stop = start + 1; stop < count && list.distances[stop] == tie;) stop++;
        if (stop == start + 1) continue;
        for (Size i = start; i < stop; i++) list.distances[i] = list.rows[i];
        const Measured by_row = sorted((Measured){list.distances + start, list.rows + start}, spare, stop - start);
        for (Size i = start; i < stop; i++) list.distances[i] = tie, list.rows[i] = by_row.rows[i - start];
    }
}
