import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import geomml
from tests.support import plant_table, run


def audited(frame, flags="--label label", **settings):
    frame.to_csv("t.csv", index=False)
    return json.loads(run(f"audit t.csv {flags} --json", **settings).stdout)


def points(n, d, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, d))).add_prefix("x")


@pytest.mark.slow
def test_changed_digits_come_first(folder):
    (X, y), rng = load_digits(return_X_y=True), np.random.default_rng(5)
    changed, labels = rng.choice(len(y), 90, replace=False), y.copy()
    labels[changed] = (y[changed] + rng.integers(1, 10, 90)) % 10
    suspects = audited(pd.DataFrame(X).add_prefix("x").assign(label=labels))["suspects"]
    found = [each for each in suspects[:90] if each["row"] - 1 in changed]
    assert len(found) >= 0.95 * 90
    assert np.mean([int(each["likely"]) == y[each["row"] - 1] for each in found]) > 0.95
    assert [each["chance"] for each in suspects] == sorted((each["chance"] for each in suspects), reverse=True)


def test_copies_do_not_vouch_for_a_row_and_rows_keep_their_numbers(folder):
    frame = points(120, 3).assign(label=["a", "b"] * 60)
    frame["x0"] += 8 * (frame["label"] == "b")
    frame.loc[:1, "label"] = None
    frame.loc[10, "label"] = "b"
    copies = frame.loc[[10] * 6].assign(x1=lambda rows: rows["x1"] + 1e-4 * np.arange(6))
    findings = audited(pd.concat([frame, copies]))
    rows = [11, *range(121, 127)]
    assert sorted((s["row"], s["label"], s["likely"]) for s in findings["suspects"][:7]) == [
        (n, "b", "a") for n in rows
    ]
    (group,) = findings["duplicates"]
    assert group["rows"] == rows
    assert 0 < group["distance"] < 0.5
    assert "suspect labels among 124 rows" in run("audit t.csv --label label -o out.csv").stdout
    written = pd.read_csv("out.csv")
    assert written.groupby("finding")["row"].apply(list).to_dict() == {
        "duplicate": rows,
        "suspect": [each["row"] for each in findings["suspects"]],
    }


def test_a_wrong_value(folder):
    frame = points(150, 2).assign(label=lambda rows: 3 * rows["x0"] + 0.2 * points(150, 1, 1)["x0"])
    right, frame.loc[40, "label"] = frame.loc[40, "label"], frame.loc[40, "label"] + 6
    first = audited(frame)["suspects"][0]
    assert (first["row"], first["likely"]) == (41, pytest.approx(right, abs=0.8))
    assert "41" in run("audit t.csv --label label").stdout


@pytest.mark.parametrize("width", [1, 2, 8, pytest.param(60, marks=pytest.mark.slow)])
def test_no_label_gives_duplicates_and_outliers_and_few_by_chance(width, folder):
    frame = points(1500, width)
    frame.loc[70, "x0"], frame.loc[900] = 9999, frame.loc[5]
    findings = audited(frame, "")
    assert findings["suspects"] == []
    assert findings["duplicates"][0] == {"rows": [6, 901], "distance": 0}
    assert (findings["outliers"][0]["row"], findings["outliers"][0]["column"]) == (71, "x0")
    assert max(len(findings["duplicates"]), len(findings["outliers"])) < 8
    assert json.loads(run("audit - --json", stdin=frame.to_csv(index=False)).stdout) == findings


@pytest.mark.parametrize("n_rows", [4, 7])
def test_tiny_tables_and_flags(n_rows, folder):
    assert audited(plant_table(n_rows), "--label kind")["duplicates"] == []
    assert "0 outliers" in run("audit t.csv --no-label -o out.parquet").stdout
    assert pd.read_parquet("out.parquet").empty
    run("audit t.csv --no-label --label kind", 2)
    assert "not out.npy" in run("audit t.csv -o out.npy", 1).stderr
    assert "would overwrite" in run("audit t.csv -o t.csv", 1).stderr


def test_a_clump_of_odd_rows_cannot_hide_and_no_row_vouches_for_itself(folder):
    frame = points(600, 6)
    frame[:18], frame.loc[18] = 0.3 * frame[:18] + 4, [5, -5, 0, 0, 0, 0]
    model = geomml.fit(frame)
    assert model.novelty(frame)[:19].min() > 0.85
    assert model.novelty(frame).mean() == pytest.approx(0.5, abs=0.02)
    assert model.novelty(points(600, 6, 1)).mean() == pytest.approx(model.novelty(frame)[19:].mean(), abs=0.05)
    listed = {each["row"] for each in audited(frame, "--no-label")["outliers"]}
    assert listed >= set(range(1, 20)) and len(listed) < 23
    geomml.save(model, "m")
    np.testing.assert_array_equal(geomml.load("m").novelty(frame), model.novelty(frame))


def test_an_id_that_repeats_and_columns_that_are_ignored(folder):
    frame = points(60, 5).assign(who=[f"p{row % 20}" for row in range(60)])
    frame.iloc[9, :4] = frame.iloc[3, :4]
    (group,) = audited(frame, "--no-label --id who --ignore 5")["duplicates"]
    assert group == {"rows": [4, 10], "ids": ["p3", "p9"], "distance": 0}
