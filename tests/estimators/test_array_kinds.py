"""Memory maps, sparse matrices and tensors give the metric of a NumPy array."""

from functools import partial

import array_api_strict
import numpy as np
import pytest
from scipy import sparse

from benchmarks.exact import scaled_error
from geomml import GMML, LocalGMML, spd
from geomml._core.arrays import to_host
from geomml._core.stats import summarise
from geomml.pairs import PairGMML, PairITML
from tests.support import allocating_under, assert_same_metric, blobs, index_pairs, random_spd


@pytest.mark.parametrize("classes", [3, 200])
@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-9), (1e8, 1e-6)])
def test_a_memory_map_is_read_in_blocks(tmp_path, monkeypatch, classes, offset, tolerance):
    monkeypatch.setattr(summarise, "SLAB_CELLS", 20_000)
    X, y = blobs(20_000, 64, classes)
    np.save(tmp_path / "X.npy", X + offset)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    with allocating_under(X.nbytes / 3e6):
        model = GMML().fit(mapped, y)
    assert_same_metric(model, GMML().fit(X, y), tolerance)
    assert type(model.transform(mapped)) is np.ndarray


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize(
    ("shape", "fill"), [((300, 10, 3), 0.4), ((4000, 60, 200), 0.02), ((2000, 60, 3), 0.02), ((30, 200, 3), 0.1)]
)
@pytest.mark.parametrize("offset", [0, 1e8])
def test_sparse_equals_dense(form, shape, fill, offset):
    X, y = blobs(*shape)
    rng = np.random.default_rng(0)
    X[:, 1:] *= rng.random((len(X), X.shape[1] - 1)) < fill
    X[:, 0] += offset
    weights = rng.uniform(0.5, 2, len(y))
    found, expected = (GMML(regularization=1e-3).fit(rows, y, weights) for rows in (form(X), X))
    assert_same_metric(found, expected)
    np.testing.assert_allclose(found.transform(form(X)), expected.transform(X), atol=1e-8 * (1 + offset))
    streamed = GMML(regularization=1e-3).partial_fit(form(X), y, weights)
    assert_same_metric(streamed, expected)


@pytest.mark.parametrize("shape", [(300_000, 300), (300, 200_000)])
@pytest.mark.slow
def test_sparse_is_never_dense_as_a_whole(shape):
    X = sparse.random(*shape, 0.003, "csr", None, np.random.default_rng(0))
    with allocating_under(200):  # it would take 480 MB or more
        GMML(n_components=2).fit(X, np.arange(shape[0]) % 3).transform(X)


def test_matrices_that_no_machine_could_hold_are_refused():
    with pytest.raises(ValueError, match="1,000,000 by 1,000,000 matrices needs"):
        GMML().fit(sparse.eye_array(1_000_000), np.arange(1_000_000) % 2)


@pytest.fixture(params=["strict", "torch"])
def tensor(request):
    if request.param == "torch":
        return pytest.importorskip("torch").asarray
    # NumPy cannot read from this device, so no step can fall back to it unnoticed.
    return lambda values: array_api_strict.asarray(values, device=array_api_strict.Device("device1"))


def assert_alike(found, model):
    assert type(found) is type(model)
    assert (found.device, found.dtype) == (model.device, model.dtype)


@pytest.mark.parametrize("shape", [(200, 5, 3), (700, 5, 200), (20, 40, 3)])
@pytest.mark.parametrize("settings", [{}, {"prior": "covariance", "t": 0.3}, {"n_components": 3}])
@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-9), (1e8, 1e-6)])
def test_gmml_on_tensors(tensor, shape, settings, offset, tolerance):
    X, y = blobs(*shape)
    X = np.c_[X, np.ones(len(y))] + offset
    weights, settings = np.random.default_rng(0).uniform(0.5, 2, len(y)), {"regularization": 0.01} | settings
    found = GMML(**settings).fit(tensor(X), tensor(y), tensor(weights))
    expected = GMML(**settings).fit(X, y, weights)
    for result in (found.components_, found.feature_importances_, found.transform(tensor(X))):
        assert_alike(result, tensor(X))
    assert scaled_error(to_host(found.get_mahalanobis_matrix()), expected.get_mahalanobis_matrix()) < tolerance
    np.testing.assert_allclose(found.transform(X - offset), expected.transform(X - offset), atol=100 * tolerance)


def test_partial_fit_on_float32_tensors(tensor):
    X, y = blobs()
    X = X.astype(np.float32)
    model = GMML().partial_fit(tensor(X[:50]), tensor(y[:50])).partial_fit(tensor(X[50:]), y[50:])
    assert_alike(model.transform(tensor(X)), tensor(X))
    assert scaled_error(to_host(model.get_mahalanobis_matrix()), GMML().fit(X, y).get_mahalanobis_matrix()) < 1e-9
    with pytest.raises(ValueError, match="NaN or infinity in column 1"):
        GMML().fit(tensor(X * [1, np.nan, 1, 1, 1]), y)


def test_pair_gmml_on_tensors(tensor):
    X, y = blobs()
    index, signs = index_pairs(y)
    expected, pairs = PairGMML().fit(X[index], signs), tensor(X[index])
    for found in (PairGMML().fit(pairs, tensor(signs)), PairGMML().fit(tensor(index), signs, points=tensor(X))):
        assert_alike(found.decision_function(pairs), pairs)
        assert scaled_error(to_host(found.get_mahalanobis_matrix()), expected.get_mahalanobis_matrix()) < 1e-9
        np.testing.assert_array_equal(to_host(found.predict(pairs)), expected.predict(X[index]))
        assert found.score(pairs, tensor(signs)) == pytest.approx(expected.score(X[index], signs))


@pytest.mark.parametrize("method", ["auto", "cholesky-schur", "newton"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-6)])
def test_geodesics_on_tensors(tensor, method, dtype, tolerance):
    A, B = (random_spd(5, np.random.default_rng(seed)).astype(dtype) for seed in (0, 1))
    found = spd.geodesic(tensor(A), tensor(B), method=method)
    assert_alike(found, tensor(A))
    assert scaled_error(to_host(found), spd.geodesic(A, B)) < tolerance
    assert spd.distance(tensor(A), tensor(B)) == pytest.approx(spd.distance(A, B))
    with pytest.raises(ValueError, match="B must be positive definite"):
        spd.geodesic(tensor(A), tensor(np.ones((5, 5), dtype)), method=method)


def test_gradients_flow_through_transform():
    torch = pytest.importorskip("torch")
    X, y = blobs()
    rows = torch.tensor(X, requires_grad=True)
    model = GMML().fit(rows, y)
    model.transform(rows).sum().backward()
    np.testing.assert_allclose(rows.grad[0], model.components_.sum(axis=0))


@pytest.mark.parametrize("kind", [GMML, LocalGMML, PairGMML, PairITML])
@pytest.mark.parametrize("shape", [(60, 4), (12, 30)])
@pytest.mark.parametrize("library", ["torch", "jax.numpy", "jax.numpy bfloat16", "xarray"])
@pytest.mark.slow
def test_narrow_floats_and_other_libraries(kind, shape, library):
    module = pytest.importorskip(library.split()[0])
    X, y = blobs(*shape)
    X = np.rint(8 * X).clip(-256, 256)  # which bfloat16 holds exactly
    if library == "xarray":
        convert = module.DataArray
    else:
        convert = partial(module.asarray, dtype=module.float32 if library == "jax.numpy" else module.bfloat16)
    index, signs = index_pairs(y, 40)
    inputs, target = (X, y) if kind in (GMML, LocalGMML) else (X[index], signs)
    found, expected = kind().fit(convert(inputs), target), kind().fit(inputs, target)
    for method, rows in (("transform", X), ("pair_distance", X[index])):
        answer = getattr(expected, method)(rows)
        np.testing.assert_allclose(
            to_host(getattr(found, method)(convert(rows))), answer, atol=1e-4 * abs(answer).max()
        )
