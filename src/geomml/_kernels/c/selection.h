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

/* An entry's place is the number of lesser distances. Tied entries then line up from that place, by row. */
static void sort_run(Measured from, Measured to, Size start, Size count) {
    const double *distances = from.distances + start;
    int32_t *const rows = to.rows + start;
    uint8_t tied[RANKED] = {0};
    for (Size i = 0; i < count; i += DOUBLE_LANES) {
        const Doubles own = DOUBLES(distances + i);
        Longs places = {0};
        for (Size j = 0; j < count; j++) places -= distances[j] < own;
        for (Size j = i; j < least(i + DOUBLE_LANES, count); j++) {
            const int32_t row = from.rows[start + j];
            const Size first = places[j - i];
            Size place = first + tied[first]++;
            to.distances[start + place] = distances[j];
            for (; place > first && rows[place - 1] > row; place--) rows[place] = rows[place - 1];
            rows[place] = row;
        }
    }
}

INLINE bool precedes(double distance, int64_t row, double other_distance, int64_t other_row) {
    return __builtin_expect(distance == other_distance, 0) ? row < other_row : distance < other_distance;
}

/* Sort by distance, which must not be NaN, and then by row. It returns whichever of the two lists holds the result. */
static Measured sorted(Measured from, Measured to, Size count) {
    for (Size start = 0; start < count; start += RANKED) sort_run(from, to, start, least(RANKED, count - start));
    for (Size run = RANKED; run < count; run *= 2) {
        Measured emptied = from;
        from = to, to = emptied;
        for (Size start = 0; start < count; start += 2 * run) {
            const Size middle = least(start + run, count), stop = least(middle + run, count);
            Size left = start, right = middle, at = start;
            for (; left < middle && right < stop; at++) {
                bool later = precedes(from.distances[right], from.rows[right], from.distances[left], from.rows[left]);
                Size next = left + ((right - left) & -(Size)later);
                to.distances[at] = from.distances[next], to.rows[at] = from.rows[next];
                right += later, left += !later;
            }
            for (Size next = left < middle ? left : right; at < stop; at++, next++)
                to.distances[at] = from.distances[next], to.rows[at] = from.rows[next];
        }
    }
    return to;
}
