import numpy as np
import pytest

from geomml._core.runtime import threads
from geomml._core.stats import summarise
from geomml._core.stats.moments import pair_factors
from tests.support import blobs


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.parametrize("weighted", [False, True])
def test_pieces_on_several_threads_give_the_means_over_pairs(monkeypatch, pooled, layout, weighted):
    for name in ("PARALLEL_CELLS", "PIECE_CELLS", "COPIED_PIECE_CELLS"):
        monkeypatch.setattr(summarise, name, 60)
    monkeypatch.setattr(threads, "_allowed_cores", lambda: 3)
    X, y = blobs(200, 3, 4)
    X, y = np.round(X[np.argsort(y)] * 1024) / 1024, np.sort(y)
    weights = np.random.default_rng(0).random(200) * (np.arange(200) >= 30) if weighted else np.ones(200)
    factors = pair_factors(np.bincount(y, weights)) if pooled else None
    moments = summarise.kernel_statistics(layout(X + 1e9), y, 4, weights if weighted else None, factors).moments()
    v, both = X[:, None] - X, np.triu(np.outer(weights, weights), 1)
    for ours, kind in [(moments.similar, y[:, None] == y), (moments.dissimilar, y[:, None] != y)]:
        np.testing.assert_allclose(ours, np.einsum("ab,abi,abj->ij", both * kind, v, v) / both[kind].sum(), atol=1e-11)
