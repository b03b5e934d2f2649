"""`predict --threshold` and `--top`, and the report's table of what each choice catches."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geomml
from geomml._cli import apply
from tests.model.models import rare_class
from tests.support import run


@pytest.fixture(params=["fraud", "zap"])
def rare(request, folder):
    """The name of the rarer class in t.csv, which comes first or last in order."""
    X, y = rare_class(0, 300)
    pd.DataFrame(X.round(3), columns=["a", "b"]).assign(kind=np.where(y, request.param, "ok")).to_csv(
        "t.csv", index=False
    )
    run("fit t.csv --label kind --method gmml -o m")
    return request.param


def predicted(flags):
    return pd.read_csv(io.StringIO(run(f"predict m t.csv {flags}").stdout))


@pytest.mark.parametrize("threshold", [0, 0.2, 1])
def test_a_threshold_names_the_rarer_class_from_that_probability(rare, threshold):
    chances, found = predicted("--probabilities")[f"probability_{rare}"], predicted(f"--threshold {threshold}")
    assert list(found) == ["row", "prediction", "confidence"]
    assert (found["prediction"] == np.where(chances >= threshold, rare, "ok")).all()
    np.testing.assert_allclose(found["confidence"], np.where(chances >= threshold, chances, 1 - chances))


def test_top_names_that_share_of_the_whole_file(rare, monkeypatch):
    monkeypatch.setattr(apply, "BATCH_ROWS", 70)
    found = predicted("--top 0.05 --probabilities")
    assert set(found.index[found["prediction"] == rare]) == set(found[f"probability_{rare}"].nlargest(15).index)


@pytest.mark.parametrize("flags", ["--top 0", "--top 5", "--top nan", "--threshold 2", "--top 0.1 --threshold 0.1"])
def test_a_bad_choice_is_wrong_usage(flags, folder):
    assert flags.split()[0] in run(f"predict m t.csv {flags}", 2).stderr


@pytest.mark.parametrize(("label", "cause"), [("kind", "has 3"), ("height", "predicts a number")])
def test_flags_need_two_classes(plants, label, cause):
    run(f"fit plants.csv --label {label} --method gmml -o m")
    assert cause in " ".join(run("predict m plants.csv --top 0.1", 1).stderr.split())


@pytest.mark.slow
def test_the_report_counts_what_each_choice_catches(rare):
    run("compare t.csv --label kind --methods gmml --no-baselines --report r.html")
    section = Path("r.html").read_text("utf-8").partition("How many rows to flag")[2].partition("</table>")[0]
    shown = np.array(re.findall(r">([\d.]+)</t[dh]>", section), float).reshape(-1, 5)
    diagnostics = geomml.compare(geomml.read_table("t.csv", "kind"), None, "gmml", baselines=False).diagnostics
    code = diagnostics.table.classes.index(rare)
    chances, truth = diagnostics.judged.answers.probabilities[:, code], diagnostics.judge.truth == code
    assert len(shown) == 7
    for share, threshold, caught, missed, false_alarms in shown:
        top = np.argsort(-chances, stable=True)[: round(share * 300)]
        assert (caught, missed, false_alarms) == (truth[top].sum(), truth.sum() - caught, len(top) - caught)
        assert threshold == pytest.approx(chances[top[-1]], rel=0.01)
