"""MatchGMML: GMML's closed form, repeated against each query's nearest wrong documents, for the cosine.

Let shrink(M, ρ) = d · M / tr M + ρI.

1. Start from LᵀL = shrink(Σ vvᵀ, 2)⁻¹, where v is a query less its document.
2. Map the rows and scale them to unit length. For each match, find the 5 nearest wrong documents. Each has the odds
   exp(20 · (its cosine − the match's)), and so a softmax weight w; the match weighs their sum. Do the same from the
   query to other queries, and from the document to other documents. Those rivals, and rows of the corpus, have 0.1
   taken off their cosine. Records that are linked, at any remove, are never rivals.
3. S sums w vvᵀ over the matches, and D over the rivals. Each pair also adds w (1 − cosine)(xxᵀ + yyᵀ) to the other
   side, where x and y are its rows. That makes D − S the gradient of the softmax loss, lengths included.
4. Multiply L by a factor of shrink(S, ½)⁻¹ #½ shrink(D, ½), and go back to 2.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import scipy.linalg

from geomml._core.arrays import Floats, Ints, row_blocks, unit_rows
from geomml._core.matrices.linalg import with_fixed_signs
from geomml._core.matrices.linear_map import DenseMap
from geomml._learners.solvers.local_gmml import midpoint_factor
from geomml._learners.solvers.outputs import Learned
from geomml._learners.supervision.matches import Matches

USUAL_STEPS, MOST_STEPS = 5, 16  # past the usual, each must be a clear gain
MOST_ANCHORS = 3000
START_RIDGE, RIDGE = 2.0, 0.5  # beside a mean eigenvalue of 1
HELD_OUT_SHARE, HELD_OUT_RANGE = 0.2, (60, 1000)  # and never more than a third
SHARPNESSES = (5.0, 12.0, 24.0, 48.0)  # each metric's loss is taken at the one that suits it best
LEAST_GAIN = 0.003  # in that loss


def learn_match_gmml(matches: Matches, n_components: int | None, rng: np.random.Generator) -> Learned:
    held = _held_out(matches.families, rng)
    n_steps, reason = _useful_steps(matches, held, rng)
    steps = islice(_steps(matches, np.zeros(len(held), bool), rng), n_steps)
    L, rows = deque(steps, maxlen=1)[0] if n_steps else (np.eye(matches.rank), matches.source)
    if n_steps or n_components:
        # Projecting on the principal axes keeps the most of each cosine.
        axes = with_fixed_signs(np.linalg.eigh(rows.T @ rows)[1].T[::-1][:n_components])
        L = axes.astype(float) @ L
    outcome = "the vectors' own principal axes" if n_components else "the identity"
    cautions = () if n_steps else (UserWarning(f"MatchGMML cannot help here, and returns {outcome}: {reason}"),)
    return Learned(DenseMap(L), {"n_iter_": n_steps}, cautions=cautions)


def _held_out(families: Ints, rng: np.random.Generator) -> np.ndarray:
    wanted = min(np.clip(HELD_OUT_SHARE * len(families), *HELD_OUT_RANGE), len(families) / 3)
    _, members, sizes = np.unique(families, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    order = order[sizes[order] <= len(families) / 2]
    return np.isin(members, order[np.cumsum(sizes[order]) - sizes[order] < wanted])


def _useful_steps(matches: Matches, held: np.ndarray, rng: np.random.Generator) -> tuple[int, str]:
    """How many steps help held-out queries, and why if none does."""
    if held.sum() < 5 or held.all():
        return 0, "too few matches can be held out to show a gain. It needs 15 or more that share no document."
    links = rng.permutation(matches.links[held])[: HELD_OUT_RANGE[1]]
    raw, count = _losses(matches, matches.source, links), 0
    best = None
    for _, rows in _steps(matches, held, rng):
        losses = _losses(matches, rows, links)
        if best is not None and _is_lower(best, losses, 1.0):
            break
        is_gaining = best is None or _is_lower(losses, best - LEAST_GAIN, 3.0)
        count, best = count + 1, losses if best is None or losses.mean() < best.mean() else best
        if count >= (MOST_STEPS if is_gaining else USUAL_STEPS):
            break
    assert best is not None
    if not _is_lower(best, np.full(len(best), np.log(len(matches.source) - matches.n_queries)), 2.5):
        return 0, "held-out queries find their documents no better than by chance. Does row i match row i?"
    if not _is_lower(best, raw - LEAST_GAIN, 1.0):
        return 0, "held-out queries find their documents no better than with the vectors as they are."
    return count, ""


def _is_lower(first: Floats, second: Floats, standard_errors: float) -> bool:
    gaps = second - first
    return bool(gaps.mean() > standard_errors * gaps.std(ddof=1) / len(gaps) ** 0.5)


def _steps(matches: Matches, held: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
    """L and the unit rows under it: after whitening the matches' differences, and after each round."""
    links, hidden, source = matches.links[~held], matches.links[held].ravel(), matches.source
    steps = source[links[:, 0]] - source[links[:, 1]]
    lower = scipy.linalg.cholesky(_shrunk(steps.T @ steps, START_RIDGE), lower=True, check_finite=False)
    L = scipy.linalg.lapack.strtri(lower, lower=True)[0]
    while True:
        yield L, (rows := unit_rows(source @ L.T, np.float32))
        if not (scatters := matches.rival_scatters(rows, rng.permutation(links)[:MOST_ANCHORS], hidden)):
            return
        L = midpoint_factor(*(_shrunk(scatter, RIDGE) for scatter in scatters)) @ L


def _shrunk(scatter: Floats, ridge: float) -> Floats:
    shrunk = scatter * (len(scatter) / max(float(np.trace(scatter)), 1e-20))
    shrunk.flat[:: len(shrunk) + 1] += ridge
    return shrunk


def _losses(matches: Matches, rows: Floats, links: Ints) -> Floats:
    """Each link's softmax loss against all documents outside its family."""
    documents, losses = np.arange(matches.n_queries, len(rows)), np.empty((len(SHARPNESSES), len(links)))
    for block in row_blocks(len(links), len(documents), 1 << 21):
        asked, answers = links[block].T
        leads = rows[asked] @ rows[matches.n_queries :].T
        leads -= leads[np.arange(len(asked)), answers - matches.n_queries][:, None]
        leads[matches.are_linked(asked[:, None], documents)] = -np.inf
        for place, sharpness in enumerate(SHARPNESSES):
            losses[place, block] = np.log1p(np.exp(np.minimum(sharpness * leads, 60)).sum(axis=1))
    return losses[losses.mean(axis=1).argmin()]
