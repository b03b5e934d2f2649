/* Every kernel, for the vector width of the file that includes this one. */

INLINE Doubles cells(const void *row, bool doubles, Size column) {
    return doubles ? DOUBLES((const double *)row + column) : widened(*(HalfFloats *)((const float *)row + column));
}

/* Defines a function that folds a vector's lanes into one value, by halves. */
#define FOLD(name, Vector, Lane, joined)                                                                               \
    INLINE Lane name(Vector a) {                                                                                       \
        UNROLLED for (int half = LANES / 2; half; half /= 2) {                                                         \
            Vector b;                                                                                                  \
            UNROLLED for (int lane = 0; lane < LANES; lane++) b[lane] = a[lane ^ half];                                \
            a = joined;                                                                                                \
        }                                                                                                              \
        return a[0];                                                                                                   \
    }
FOLD(highest, Floats, float, higher(a, b))
FOLD(lowest, Floats, float, lower(a, b))
FOLD(total_of_floats, Floats, float, a + b)
FOLD(total_of_ints, Ints, int32_t, a + b)

#include "measure.h"
#include "screen.h"
#include "selection.h"
#include "bytes.h"
#include "boxes.h"
#include "shortlist.h"
#include "scan.h"
#include "descent.h"
#include "search.h"

#include "class_sums.h"
#include "graph.h"
#include "margins.h"
#include "trees.h"
#include "votes.h"

#include "covariances.h"

const Path PATH = {PATH_NAME, LANES,   PATH_BYTES, project,    arrange,    pack,       nest,
                   search,    lengths, class_sums, graph_sums, soft_votes, margin_loss, tree_credits,
                   add_covariances, covariance_sums};
