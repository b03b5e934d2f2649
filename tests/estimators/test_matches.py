"""MatchGMML, the retrieval scores, and `geomml adapt`."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import geomml
from geomml import GMML, retrieval
from geomml._learners.supervision import matches as supervision
from geomml._neighbors import ranking
from geomml.pairs import MatchGMML
from tests.support import allocating_under, assert_same_metric, run


def matches(n=500, d=16, seed=0):
    """Both sides share a meaning, and differ in a style that swamps it in a few directions."""
    rng = np.random.default_rng(seed)
    meaning, turn = rng.normal(size=(n, d)), np.linalg.qr(np.random.default_rng(0).normal(size=(d, d)))[0]
    return [(meaning + np.where(np.arange(d) < 4, 3, 0.3) * rng.normal(size=(n, d))) @ turn for _ in range(2)]


def first_right(model, seed=1):
    queries, documents = (rows if model is None else model.transform(rows) for rows in matches(seed=seed))
    return retrieval.scores(queries, documents, range(len(queries)))["recall@1"]


@pytest.mark.parametrize("seed", range(6))
def test_scores_against_a_plain_loop(seed, monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_CELLS", 64 * 37)
    rng = np.random.default_rng(seed)
    queries, documents = rng.normal(size=(40, 5)), rng.normal(size=(60, 5))[rng.integers(60, size=150)]
    relevant = [set(rng.integers(150, size=rng.integers(1, 2 + 8 * seed)).tolist()) for _ in queries]
    rows = []
    for distances, right in zip(cdist(queries, documents, "cosine"), relevant, strict=True):
        hits = np.isin(np.argsort(distances, kind="stable"), list(right))
        precision = sum(hits[: i + 1].mean() for i in range(len(right)) if hits[i]) / len(right)
        rows.append([hits[:1].any(), hits[:20].any(), hits.any(), 1 / (1 + hits.argmax()), precision])
    expected = dict(zip(["recall@1", "recall@20", "recall@500", "mrr", "map@r"], np.mean(rows, axis=0), strict=True))
    matrix = np.array([np.isin(np.arange(150), list(right)) for right in relevant])
    for form in (relevant, dict(enumerate(relevant)), matrix, sparse.csr_array(matrix)):
        assert retrieval.scores(queries, documents, form, (1, 20, 500)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("relevant", "message"),
    [([0], "each of 2"), ([0, 9], "from 0 to 2"), ([0, []], "Query 1"), ([0, 0.5], "row numbers")],
)
def test_unusable_relevance(relevant, message):
    with pytest.raises(ValueError, match=message):
        retrieval.scores(np.eye(2), np.ones((3, 2)), relevant)


def test_scores_build_no_matrix_of_all_cosines():
    queries, documents = matches(6000, 8)
    with allocating_under(140):  # which would take 288 MB
        assert retrieval.scores(queries, documents, range(6000))["mrr"] > 0


def test_it_helps_and_its_first_outputs_help_most():
    full, short = (MatchGMML(n_components=count).fit(*matches()) for count in (None, 12))
    assert first_right(None) < 0.3 < 0.9 < min(first_right(full), first_right(short))
    np.testing.assert_allclose(short.components_, full.components_[:12], atol=1e-6)
    rows = matches(5)[0].astype(np.float32)
    products = rows @ full.components_.T
    assert full.transform(rows).dtype == np.float32
    np.testing.assert_allclose(full.transform(rows), products / np.linalg.norm(products, axis=1)[:, None], atol=1e-5)
    np.testing.assert_allclose(full.set_params(normalize=False).transform(rows), products, atol=1e-4)


@pytest.mark.parametrize("case", ["by chance", "as they are", "too few"])
def test_where_it_cannot_help_it_is_the_identity_and_says_so(case):
    (queries, documents), rng = matches(), np.random.default_rng(5)
    plain = rng.normal(size=(500, 16))
    given = {
        "by chance": (queries, rng.permutation(documents)),
        "as they are": (plain, plain + rng.normal(0, 0.8, plain.shape)),
        "too few": (queries[:6], documents[:6]),
    }[case]
    with pytest.warns(UserWarning, match=f"identity.*{case}"):
        model = MatchGMML().fit(*given)
    np.testing.assert_array_equal(model.components_, np.eye(16))


def test_a_right_document_is_never_a_rival():
    queries, documents = matches(2)
    rng, none = np.random.default_rng(0), queries[:0]
    # Two queries share both documents, which the corpus repeats: so nothing is wrong for anything.
    found = supervision.Matches.of(queries[[0, 0, 1]], documents[[0, 1, 1]], none, documents.astype(np.float32), rng)
    assert len(found.source) == 4
    assert found.rival_scatters(found.source, found.links, np.empty(0, int)) is None


def test_the_scatters_differ_by_the_gradient_of_the_loss(monkeypatch):
    monkeypatch.setattr(supervision, "HANDICAP", 0.3)
    (queries, documents), rng = matches(5, 6), np.random.default_rng(0)
    found = supervision.Matches.of(queries, documents, queries[:0], queries[:0], rng)
    rows, others, step = found.source.astype(float), 1 - np.eye(5), rng.normal(size=(6, 6))

    def loss(size):
        cosines = 1 - cdist(*[rows @ (np.eye(6) + size * (step + step.T))] * 2, "cosine")
        (q, d), total = found.links.T, 0
        for own, rivals, handicap in ((q, d, 0), (q, q, 0.3), (d, d, 0.3)):
            odds = others * np.exp(20 * (cosines[np.ix_(own, rivals)] - cosines[q, d][:, None] - handicap))
            total += np.array([np.log1p(odds.sum(axis=1)).sum(), (1 - 1 / (1 + odds.sum(axis=1))).sum()])
        return total

    S, D = found.rival_scatters(rows, found.links, np.empty(0, int))
    assert 20 * loss(0)[1] * np.vdot(S - D, step + step.T) == pytest.approx(
        (loss(1e-6) - loss(-1e-6))[0] / 2e-6, rel=1e-3
    )


@pytest.mark.slow
def test_a_corpus_and_negatives_are_used_and_large_inputs_sampled(monkeypatch):
    monkeypatch.setattr(supervision, "MOST_CELLS", 1)
    (queries, documents), others = matches(4500), matches(9000, seed=2)[1]
    plain = MatchGMML().fit(queries, documents)
    for extra in ({"corpus": others}, {"negatives": others.reshape(4500, 2, 16)}):
        model = MatchGMML().fit(queries, documents, **extra)
        assert first_right(model) > 0.9
        assert np.abs(model.components_ - plain.components_).max() > 1e-3


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        (np.ones((9, 16)), "row i of each"),
        (np.ones((500, 3)), "16 numbers"),
        (np.full((500, 16), np.nan), "NaN.*row 0"),
    ],
)
def test_unusable_documents(documents, message):
    with pytest.raises(ValueError, match=message):
        MatchGMML().fit(matches()[0], documents)


@pytest.mark.parametrize("kind", ["npy", "parquet"])
@pytest.mark.slow
def test_the_command_from_vectors_to_an_export(kind, folder):
    (queries, documents), corpus = matches(), matches(300, seed=2)[1]
    for name, rows in (("q", queries), ("d", documents), ("c", np.r_[corpus, documents[:50]])):
        if kind == "npy":
            np.save(name, rows)
        else:
            pl.DataFrame({"id": [f"r{i}" for i in range(len(rows))], name: rows}).write_parquet(f"{name}.parquet")
    found = json.loads(run(f"adapt q.{kind} d.{kind} --corpus c.{kind} --components 12 -o m --json").stdout)
    assert found["before"] == pytest.approx(retrieval.scores(queries, np.r_[documents, corpus], range(500)))
    assert found["gain_interval"]["recall@1"][0] > 0.5
    assert (found["queries_scored"], found["documents_searched"]) == (500, 800)
    run(f"transform m d.{kind} -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), geomml.load("m").transform(documents), atol=1e-6)
    run("export m -o m.npz")
    assert "clearly helps" in run(f"adapt q.{kind} d.{kind} -o m").stdout
    assert "row i of each" in run(f"adapt q.{kind} c.{kind} -o m", 1).stderr


def test_few_rows_for_many_columns_warn_and_auto_mends_them():
    rng, y = np.random.default_rng(0), np.arange(1100) % 20
    X = rng.normal(size=(1100, 80)) + rng.normal(0, 0.5, (20, 80))[y]

    def accuracy(model):
        rows = model.fit(X[:100], y[:100]).transform(X)
        return np.mean(y[cdist(rows[100:], rows[:100]).argmin(axis=1)] == y[100:])

    with pytest.warns(UserWarning, match="regularization='auto'"):
        plain = accuracy(GMML())
    assert accuracy(GMML(regularization="auto")) > plain + 0.1
    assert_same_metric(GMML(regularization="auto").partial_fit(X, y), GMML(regularization="auto").fit(X, y))
