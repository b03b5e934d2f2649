import copy
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import geomml
from tests.model.models import COLUMNS, NEW, PLANTS, fitted
from tests.support import ROOT, blobs, order_table, run, thresholds

pytestmark = pytest.mark.filterwarnings(
    "ignore:(Set aside|Filled in|.*unseen in training|These rows differ|.*unlike all)"
)


def smooth_and_stepped(n):
    X, y = thresholds(n)
    return X, y + 2 * np.sin(X[:, 4:].sum(axis=1))


@pytest.mark.parametrize("task", ["values", "classes", "balanced"])
@pytest.mark.parametrize("rule", ["vote", "kernel", "adjusted", "blend"])
@pytest.mark.slow
def test_adding_and_removing_gives_the_first_answers(rule, task):
    X, y = smooth_and_stepped(900)
    settings = {"metric": "boosted-gmml"} if rule == "blend" else {"rule": rule}
    if task == "values":
        model, more = geomml.MetricRegressor(**settings), np.append(y[700:799], 1e3)
    else:
        y = np.digitize(y, [0, 2]) * 2
        model = geomml.MetricClassifier(**settings, class_weight="balanced" if task == "balanced" else None)
        more = np.append(y[700:790], [1] * 10)
    assert model.fit(X[:700], y[:700]).rule_ == rule

    def answers():
        return getattr(model, "predict_proba" if task != "values" else "predict_interval")(X[800:]), model.novelty(
            X[800:]
        )

    first = answers()
    with pytest.warns(UserWarning, match="far from all") if task == "values" else nullcontext():
        model.add(np.vstack([X[:5], X[705:800]]), more)
    assert not np.array_equal(answers()[0], first[0])
    assert model.remove(range(700, 800)) is model
    for found, expected in zip(answers(), first, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert task == "values" or model.classes_.tolist() == [0, 2, 4]


@pytest.mark.parametrize("k", ["auto", 3])
def test_no_number_is_given_twice(k):
    model = fitted(PLANTS[COLUMNS], PLANTS["kind"], k=k)
    first = model.predict_proba(NEW)
    model.add(NEW[COLUMNS].to_dict("records"), ["oak"] * 40).remove(np.arange(90, 130))
    np.testing.assert_allclose(model.predict_proba(NEW), first, atol=1e-6)
    model.remove([0, "2", 89.0]).add(NEW[COLUMNS].iloc[0], ["fern"])
    assert model.neighbors(pd.concat([PLANTS[1:2], PLANTS[3:4], NEW[:1]]), 1)["neighbor_1"].to_list() == [1, 3, 130]
    assert model.describe()["stored_rows"] == model.describe()["training_rows"] == 88


def secret_orders():
    orders = order_table(600)
    orders["city"] = np.resize(["Oslo", "Bern"], 600)
    for row, (note, weight) in enumerate([("zxqvk lamp by air", 4.31729), ("tall zxqvk by sea", -4.11357)]):
        orders.loc[row, ["id", "shop", "city", "note", "weight"]] = f"Xavier{row}", "Xanadu", "Xi'an", note, weight
    return orders


@pytest.mark.parametrize("method", ["local-gmml", "kernel-gmml", "boosted-gmml", "no label", "estimator"])
@pytest.mark.slow
def test_the_file_holds_nothing_that_only_they_had(method, folder):
    orders = secret_orders()
    X = orders.drop(columns="late")
    if method == "estimator":
        model = geomml.MetricClassifier().fit(X, orders["late"])
    else:
        model = geomml.fit(X) if method == "no label" else geomml.fit(orders, "late", method=method)
    secrets = [b"Xavier", b"Xanadu", b"Xi'an", b"zxq", b"qvk", *(np.float64(v).tobytes() for v in X["weight"][:2])]
    geomml.save(model, "before")
    assert all(secret in Path("before").read_bytes() for secret in secrets)
    places = model.transform(X[2:])
    geomml.save(model.remove(["Xavier0", "Xavier1"]), "after")
    assert [secret for secret in secrets if secret in Path("after").read_bytes()] == []
    model = geomml.load("after")
    # Rounding the means moves dates and missing values a little.
    assert np.abs(model.transform(X[2:]) - places).mean() < 0.01 * places.std()
    np.testing.assert_allclose(model._model.space(model._model.rows.features), model.points().drop("id"), atol=1e-6)
    assert not model.neighbors(X[:2], 1)["neighbor_1"].str.contains("Xavier").any()
    space = model._model.space
    numbers = space.encoder.steps[0]
    weights = space.stages[0].knots[0] / numbers.unit[0] + numbers.mean[0]
    assert np.abs(weights[:, None] - X["weight"][:2].to_numpy()).min() > 1e-3


def test_an_array_s_values_leave_the_ranks_and_the_learner(folder):
    X, y = blobs(40)
    geomml.save(geomml.MetricClassifier(geomml.GMML()).fit(X, y).remove(range(20)), "m")
    assert [value for value in X[:20].ravel() if value.tobytes() in Path("m").read_bytes()] == []
    assert geomml.load("m").kneighbors(X[20:], 1)[1].ravel().tolist() == list(range(20))


def test_a_column_s_only_value_goes_with_its_row(folder):
    rows = PLANTS.assign(pay=[4242.42] + [None] * 89)
    model, value = geomml.fit(rows), np.float64(4242.42).tobytes()
    places = model.transform(rows)
    geomml.save(model, "before")
    geomml.save(model.remove("p000"), "after")
    assert (value in Path("before").read_bytes(), value in Path("after").read_bytes()) == (True, False)
    is_whole = rows[1:]["width"].notna()
    np.testing.assert_allclose(model.transform(rows[1:])[is_whole], places[1:][is_whole], atol=1e-12)


def test_it_says_so_where_values_cannot_be_traced():
    model = geomml.load(ROOT / "tests/release/version_3/without-values-narrow.model")
    with pytest.warns(UserWarning, match="cannot tell which"):
        model.remove(1)
    assert len(model.kneighbors()[1]) == 59


@pytest.mark.parametrize("rule", ["vote", "kernel", "adjusted"])
def test_a_class_goes_with_its_last_row(rule, folder):
    X, y = blobs(400, c=4)
    model = geomml.MetricClassifier(rule=rule).fit(X, y)
    model.remove(np.flatnonzero(y == 1)).remove(np.flatnonzero(y == 2))
    geomml.save(model, "m")
    model, is_left = geomml.load("m"), np.isin(y, [0, 3])
    assert model.classes_.tolist() == [0, 3]
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X[is_left], y[is_left]) > 0.9
    assert model.explain(X[:1])[0]["prediction"] == model.predict(X[:1])[0]
    assert model.add(X[y == 1], y[y == 1]).score(X[y == 1], y[y == 1]) > 0.6


def test_every_first_row_can_give_way_to_later_ones():
    orders = order_table(1200)
    orders["placed"] = orders["placed"].dt.floor("D") + pd.to_timedelta(200 * (orders.index >= 900), "D")
    model = geomml.fit(orders[:900], "late", method="local-gmml").add(orders[900:1100]).remove(orders["id"][:900])
    assert model.score(orders[1100:]) > 0.7


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["p001", "p999"], "no row with the id 'p999'"),
        ([""], "no row"),
        (PLANTS["id"], "fewer than 2"),
        (pd.DataFrame({"p001": ["p002"]}), "ids alone"),
    ],
    ids=["unknown", "empty", "all", "table"],
)
def test_a_refused_call_changes_nothing(ids, message):
    model = geomml.fit(PLANTS, "kind", method="gmml")
    with pytest.raises(ValueError, match=message):
        model.remove(ids)
    with pytest.raises(ValueError, match="two classes"):
        model.remove(PLANTS["id"][PLANTS["kind"] != "fern"])
    with pytest.raises(ValueError, match="two classes"):
        model.add(PLANTS.assign(kind="fern"), replace=True)
    assert model.remove([]).describe()["stored_rows"] == 90


@pytest.mark.parametrize("is_estimator", [False, True])
def test_a_held_id_warns_or_is_replaced(is_estimator):
    X, changed = PLANTS.drop(columns="kind"), PLANTS[:2].drop(columns="kind").assign(height=2000.0)
    model = (
        geomml.MetricClassifier().fit(X, PLANTS["kind"])
        if is_estimator
        else geomml.fit(X, PLANTS["kind"], method="gmml")
    )
    with pytest.warns(UserWarning, match="already holds 2 ids of the new rows, such as 'p000'"):
        twice = copy.deepcopy(model).add(changed, ["reed"] * 2)
    model.add(changed, ["reed"] * 2, replace=True)
    for each, expected in [(twice, [PLANTS["height"][0], 2000]), (model, [2000])]:
        cases = each.explain(X[:1], k=200)[0]["cases"]
        assert [case["values"]["height"] for case in cases if case["id"] == "p000"] == expected
    with pytest.raises(ValueError, match="no identifiers"):
        model.add(changed[COLUMNS], ["reed"] * 2, replace=True)
    with pytest.warns(UserWarning, match="repeat 1 id, such as 'new'"):
        model.add(changed.assign(id="new"), ["reed"] * 2, replace=True)


def test_new_ids_replace_no_row_that_has_only_a_number():
    model, new = geomml.fit(PLANTS[COLUMNS], PLANTS["kind"], method="gmml"), NEW.assign(id=range(1, 41))
    with pytest.raises(ValueError, match="no index labels"):
        model.add(new, NEW["kind"], replace=True)
    with pytest.warns(UserWarning, match="Give the new rows other ids"):
        model.add(new, NEW["kind"])
    assert model.describe()["stored_rows"] == 130


@pytest.mark.parametrize(
    "text",
    [
        "p001\np005\n",
        "id\np001\np005\n",
        "\ufeffID\r\n p001 \r\n\r\np005",
        "why,id\nasked,p001\nmoved,p005\n",
        "p001\np005\np001",
    ],
)
def test_the_command_takes_a_list_or_a_table(text, plants):
    run("fit plants.csv --label kind --method gmml -o m")
    Path("gone.csv").write_text(text, "utf-8", newline="")
    assert "Removed: 2 rows" in run("remove m gone.csv -o n").stderr
    assert set(plants["id"]) - set(geomml.load("n").lookalikes(plants[:1].drop(columns="id"))["id"]) == {"p001", "p005"}


def test_the_command_s_flags(plants):
    run("fit plants.csv --label kind --method gmml -o m")
    assert "Removed: 3 rows" in run("remove m --ids p001,p002 --ids p003 -o n").stderr
    assert "no row with the id 'p001'" in run("remove n --ids p001 -o o", 1).stderr
    assert "would overwrite" in run("remove m --ids p001 -o m", 1).stderr
    run("remove m -o o", 2)
    run("remove m plants.csv --ids p001 -o o", 2)
    assert not Path("o").exists()
    assert "already holds 87 ids" in run("add n plants.csv -o o").stderr
    assert "90 rows in place of 87" in run("add n plants.csv --replace -o o").stderr


def test_a_pipeline_forgets_a_category(plants):
    X = plants[COLUMNS].assign(soil=["Xanadu", *plants["soil"][1:]])
    geomml.save(make_pipeline(geomml.TableEncoder(), geomml.MetricClassifier()).fit(X, plants["kind"]), "m")
    run("remove m --ids 0 -o n")
    assert (b"Xanadu" in Path("m").read_bytes(), b"Xanadu" in Path("n").read_bytes()) == (True, False)
    assert geomml.load("n").score(X[1:], plants["kind"][1:]) > 0.8


@pytest.mark.parametrize("name", ["version_1/table", "version_2/table", "version_3/table-boosted"])
def test_an_old_model_forgets(name, folder):
    model, new = geomml.load(ROOT / f"tests/release/{name}.model"), ROOT / "tests/release/version_1/new.csv"
    first, second = model.neighbors(new, 2).select("neighbor_1", "neighbor_2").row(0)
    geomml.save(model.remove(first), "m")
    assert geomml.load("m").neighbors(new, 1)["neighbor_1"][0] == second
