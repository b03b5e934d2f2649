/* LMNN's objective. */

INLINE double squared_gap(const double *first, const double *second, Size width) {
    return gap_total(EUCLIDEAN, first, second, true, width, 1, 1);
}

/* Add weight · (first − second) to one force, and take it from the other. */
INLINE void add_pull(const double *first, const double *second, Size width, double weight, double *on_first,
                     double *on_second) {
    for (Size j = 0; j < width; j += DOUBLE_LANES) {
        Doubles pull = (DOUBLES(first + j) - DOUBLES(second + j)) * weight;
        DOUBLES(on_first + j) += pull;
        DOUBLES(on_second + j) -= pull;
    }
}

/* LMNN's loss with a rounded hinge, and half its gradient in the rows. These are doubles, padded to a multiple of PARTS
 * columns. Impostors come in order of anchor. A target that is the row itself marks a gap. */
static bool margin_loss(Rows rows, const Margins *margins, double *loss, double *forces) {
    const Size width = rows.width, k = margins->n_targets;
    const double *points = rows.values, push = margins->push, rounding = margins->rounding, steepness = 1 / rounding;
    double *reach = allocate(2 * k, sizeof(double));
    if (!reach) return false;
    double *pressure = reach + k, lengths = 0, hinge = 0;
    for (Size i = 0, pair = 0; i < rows.count; i++) {
        const double *anchor = points + i * width;
        const int64_t *targets = margins->targets + i * k;
        double farthest = 0;
        for (Size t = 0; t < k; t++) {
            double length = squared_gap(anchor, points + targets[t] * width, width);
            lengths += length;
            reach[t] = targets[t] == i ? 0 : length + 1 + rounding / 2;
            farthest = reach[t] > farthest ? reach[t] : farthest;
            pressure[t] = 0;
        }
        while (pair < margins->n_impostors && margins->anchors[pair] == i) {
            /* Listing those within reach first keeps an unforeseeable branch out of the loop. */
            double squares[BLOCK];
            Size others[BLOCK], count = 0;
            for (; count < BLOCK && pair < margins->n_impostors && margins->anchors[pair] == i; pair++) {
                others[count] = margins->others[pair];
                squares[count] = squared_gap(anchor, points + others[count] * width, width);
                count += squares[count] < farthest;
            }
            for (Size c = 0; c < count; c++) {
                double slopes = 0;
                for (Size t = 0; t < k; t++) {
                    double excess = reach[t] - squares[c];
                    Doubles ramp = all_doubles(excess * steepness);
                    double slope = pick_doubles(ramp < 1, (Doubles)((Longs)ramp & (ramp > 0)), all_doubles(1))[0];
                    hinge += slope * (excess - rounding / 2 * slope);
                    pressure[t] += slope, slopes += slope;
                }
                add_pull(anchor, points + others[c] * width, width, -push * slopes, forces + i * width,
                         forces + others[c] * width);
            }
        }
        for (Size t = 0; t < k; t++)
            add_pull(anchor, points + targets[t] * width, width, 1 - push + push * pressure[t], forces + i * width,
                     forces + targets[t] * width);
    }
    *loss = (1 - push) * lengths + push * hinge;
    release(reach);
    return true;
}
