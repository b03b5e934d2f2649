"""On a cluster of worker processes on loopback, which these tests start and stop."""

import os
import signal

import numpy as np
import pandas as pd
import pytest

from geomml import GMML, LocalGMML
from geomml._learners.solvers import local_gmml
from tests.support import assert_same_metric, blobs, checkerboard

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.xdist_group("dask")

X, Y = blobs(3000, 6, 4)
X, Y = X[np.argsort(Y)], np.sort(Y)
# Uneven, empty, and of a single class.
CHUNKS = (1, 0, 99, 700, 0, 1500, *[70] * 10)


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.mark.parametrize(("offset", "tolerance"), [(0, 1e-9), (1e8, 1e-6)])
@pytest.mark.parametrize("label_chunks", [(CHUNKS,), 1100, None])
@pytest.mark.slow
def test_arrays(client, offset, tolerance, label_chunks):
    weights = np.random.default_rng(0).uniform(0, 2, 3000) * (np.arange(3000) >= 100)
    y, w = (v if label_chunks is None else da.from_array(v, label_chunks) for v in (Y, weights))
    model = GMML(0.3).fit(da.from_array(X + offset, (CHUNKS, 4)), y, w)
    assert_same_metric(model, GMML(0.3).fit(X, Y, weights), tolerance)


@pytest.mark.parametrize("n_components", [None, 2])
@pytest.mark.slow
def test_local_gmml_is_the_same_where_the_sample_holds_every_row(client, n_components):
    model = LocalGMML(n_components=n_components).fit(da.from_array(X, (CHUNKS, 4)), da.from_array(Y, 1100))
    assert_same_metric(model, LocalGMML(n_components=n_components).fit(X, Y), 1e-4)
    np.testing.assert_allclose(model.transform(da.from_array(X, 900)).compute(), model.transform(X), atol=1e-12)


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")  # to count reads in this process
def test_local_gmml_reads_each_chunk_once_and_keeps_a_fair_sample(monkeypatch):
    monkeypatch.setattr(local_gmml, "SAMPLED_ROWS", 1000)
    rows, labels = checkerboard(20_000)
    labels[:3] = 2
    rows, labels, reads, kept = rows[np.argsort(labels)], np.sort(labels), [], []
    original = local_gmml.RowSample.of
    monkeypatch.setattr(local_gmml.RowSample, "of", lambda *given: kept.append(given[0].codes) or original(*given))
    lazy = da.from_array(rows, (1000, -1)).map_blocks(lambda block: reads.append(1) or block, meta=rows[:0, :0])
    with dask.config.set(scheduler="synchronous"):
        model = LocalGMML().fit(lazy, labels)
    assert len(reads) == 20
    np.testing.assert_allclose(np.bincount(kept[0]), [500, 500, 3], rtol=0.15)
    assert model.feature_importances_[:2].sum() > 0.8


@pytest.mark.slow
def test_data_frames_with_text_labels_and_empty_partitions(client):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(kind=np.array(list("wxyz"))[Y])
    lazy = dd.from_pandas(frame, npartitions=12)
    lazy, frame = lazy[lazy["kind"] != "y"], frame[frame["kind"] != "y"]
    expected = GMML().fit(frame[list("abcdef")], frame["kind"])
    model = GMML().fit(lazy[list("abcdef")], lazy["kind"])
    assert_same_metric(model, expected)
    assert_same_metric(GMML().fit(lazy[list("abcdef")].values, lazy["kind"]), expected)
    mapped = model.transform(lazy[list("abcdef")])
    assert isinstance(mapped, dd.DataFrame)
    pd.testing.assert_frame_equal(
        mapped.compute(),
        expected.set_output(transform="pandas").transform(frame[list("abcdef")]),
        check_column_type=False,
    )


def test_rows_stay_on_the_workers_and_transform_is_lazy(client, tmp_path):
    here = os.getpid()

    class Guarded(np.ndarray):
        def __reduce_ex__(self, protocol):
            raise AssertionError("rows were sent")

    def made(block):
        assert os.getpid() != here
        (tmp_path / f"{os.urandom(8).hex()}").touch()
        return block.view(Guarded)

    rows = da.from_array(X, (500, -1)).map_blocks(made, meta=X[:0, :0])
    model = GMML().fit(rows, Y)
    assert len(list(tmp_path.iterdir())) == 6
    mapped = model.transform(rows)
    assert len(list(tmp_path.iterdir())) == 6
    np.testing.assert_allclose(mapped.map_blocks(np.asarray).compute(), GMML().fit(X, Y).transform(X))


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [(X * [1, 1, np.nan, 1, 1, 1], Y, "NaN.* column 2"), (X, Y[1:], "3000 rows but y has 2999"), (X, 0 * Y, "1 class")],
)
def test_bad_input(client, rows, y, message):
    with pytest.raises(ValueError, match=message):
        GMML().fit(da.from_array(rows, (1000, -1)), y)


@pytest.mark.slow
def test_a_worker_that_is_ended_in_mid_fit(client, tmp_path):
    ours = set(client.run(os.getpid).values())
    marker = tmp_path / "ended"

    def end_own_worker_once(block, block_id=None):
        if block_id[0] == 9 and not marker.exists() and os.getpid() in ours:
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    model = GMML().fit(da.from_array(X, (150, -1)).map_blocks(end_own_worker_once, meta=X[:0, :0]), Y)
    assert int(marker.read_text()) in ours
    assert_same_metric(model, GMML().fit(X, Y))
    client.wait_for_workers(2, timeout=60)
