"""Score rows by likeness to a few given ones, using GMML to separate those from the *crowd*, a sample of all rows."""

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints, distances_between, row_blocks, softmax
from geomml._core.matrices.linalg import path_from_inverse
from geomml._neighbors.exact import ExactSearch

CROWD_ROWS, MOST_GIVEN, COVARIANCE_ROWS = 500, 2000, 20_000
SIMILAR_RIDGE, DISSIMILAR_RIDGE = 0.2, 1.5  # These multiply the mean eigenvalue of the crowd's scatter matrix.
WIDTH = 0.25  # The kernel's bandwidth is this share of the mean distance.
GRAPH_ROWS, LINKS = 5000, 10  # PageRank runs on this many of the best rows, each linked to this many neighbours.
WALK_STEPS, RESTART, UNVISITED = 40, 0.02, 0.1
MOST_COLUMNS = 1500  # Wider rows are projected on the span of the given rows and the crowd.


def likeness(rows: Floats, given: Floats) -> tuple[Floats, Floats]:
    """Return each row's score, and how much each column sets the given rows apart from the crowd.

    The score is the sum of two parts. One is the log ratio of the kernel densities of the given rows and of the crowd,
    in standard deviations. The other grows with the row's personalised PageRank on a nearest-neighbour graph.
    """
    rng = np.random.default_rng(0)
    drawn, given = rng.permutation(len(rows)), given[rng.permutation(len(given))[:MOST_GIVEN]].astype(float)
    is_wide = rows.shape[1] > MOST_COLUMNS
    sample = rows[drawn[: CROWD_ROWS if is_wide else COVARIANCE_ROWS]].astype(float)
    centre = given.mean(axis=0)
    own, others = given - centre, sample - centre
    factor = _metric(own, others) if not is_wide else _metric_in_span(own, others)
    mapped_own, mapped_others = own @ factor.T, others @ factor.T
    parts = (others * (mapped_others @ factor)).mean(axis=0) - (own * (mapped_own @ factor)).mean(axis=0)
    crowd, scores = mapped_others[:CROWD_ROWS], np.empty(len(rows))
    width = WIDTH * distances_between(crowd, mapped_own).mean() or 1
    for block in row_blocks(len(rows), len(crowd) + len(given) + rows.shape[1]):
        points = (rows[block] - centre) @ factor.T
        to_crowd = _without_self(distances_between(points, crowd), drawn[: len(crowd)] - block.start)
        scores[block] = _log_mean(-distances_between(points, mapped_own) / width) - _log_mean(-to_crowd / width)
    best = np.argsort(-scores, stable=True)[:GRAPH_ROWS]
    scores /= scores.std() or 1
    scores[best] += np.log1p(_visits(mapped_own, (rows[best] - centre) @ factor.T) / UNVISITED)
    return scores, parts


def _metric(own: Floats, others: Floats) -> Floats:
    """Return GMML's factor L. The given rows and the crowd must both be centred on the mean of the given rows."""
    similar, dissimilar = own.T @ own / len(own), others.T @ others / len(others)
    ridge = (np.trace(dissimilar) / len(dissimilar) or 1) * np.eye(len(dissimilar))
    return path_from_inverse(similar + SIMILAR_RIDGE * ridge, dissimilar + DISSIMILAR_RIDGE * ridge).factor(0.5)


def _metric_in_span(own: Floats, others: Floats) -> Floats:
    basis = np.linalg.qr(np.vstack([own, others]).T)[0]
    return _metric(own @ basis, others @ basis) @ basis.T


def _visits(starts: Floats, points: Floats) -> Floats:
    """Return each point's PageRank personalised to `starts`, relative to that of a walk that restarts anywhere."""
    count, k = len(starts) + len(points), min(LINKS, len(points))
    found = ExactSearch(np.vstack([starts, points])).nearest(None, k)[0]
    links = sparse.csr_array((np.ones(found.size), found.ravel(), np.arange(0, found.size + 1, k)), (count, count))
    links = links + links.T
    degrees = links.sum(axis=1)
    restarts = visits = (np.arange(count) < len(starts)) * (count / len(starts))
    for _ in range(WALK_STEPS):
        visits = RESTART * restarts + (1 - RESTART) * (links @ visits) / degrees
    return visits[len(starts) :]


def _without_self(distances: Floats, places: Ints) -> Floats:
    """Replace a crowd row's zero distance to itself by its largest one, or its density would be overestimated."""
    (members,) = ((places >= 0) & (places < len(distances))).nonzero()
    distances[places[members], members] = distances[places[members]].max(axis=1)
    return distances


def _log_mean(logarithms: Floats) -> Floats:
    return softmax(logarithms)[1] - np.log(logarithms.shape[1])
