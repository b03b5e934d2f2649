"""All that a model says of some rows, as plain data, through public methods alone."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from tests.support import order_table

METHODS = ["transform", "predict", "predict_proba", "predict_interval", "novelty", "feature_importances_"]


class Cubed(BaseEstimator):
    """A user's own metric, which only a pickle can hold. Stored pickles name it, so it must not move."""

    def fit(self, X, y):
        return self

    def transform(self, X):
        return X**3


def rows_for(name):
    """The new rows that the stored model of this name is asked about. They must never change."""
    if name.startswith("orders"):
        return order_table(6, seed=1).drop(columns="late")
    if name == "bag":
        return sparse.csr_array(np.maximum(np.sin(np.arange(5 * 1100) ** 2).reshape(5, -1) - 0.99, 0) * 100)
    if name.startswith(("table", "pipeline", "TableEncoder")):
        rows = pd.read_csv(Path(__file__).parent / "version_1/new.csv")
        return rows.assign(soil=["clay", None, "sand", "loam", "wet peat"], width=rows["width"].mask(rows.index == 2))
    X = 4 * np.sin(np.arange(5 * (14 if name in ("wide", "sparse") else 4)) ** 2).reshape(5, -1)
    return pd.DataFrame(X, columns=list("abcd")) if name.startswith("named") else X


def answers_of(model, rows):
    """A method that the model lacks or refuses is left out."""
    asked = {name: lambda name=name: _called(getattr(model, name), rows) for name in METHODS} | {
        "kneighbors": lambda: model.kneighbors(rows, 2),
        "neighbors": lambda: model.neighbors(rows, 2).rows(),
        "explain": lambda: model.explain(rows[:2], 2),
        "lookalikes": lambda: model.lookalikes(rows, n=3).rows(),
        "rule_": lambda: model.rule_,
        "describe": lambda: model.describe(),
        "threshold_": lambda: model.threshold_,
    }
    answers = {}
    for name, ask in asked.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                answers[name] = ask()
        except (AttributeError, ValueError):
            continue
    return json.loads(json.dumps(answers, default=lambda array: np.asarray(array).tolist()))


def _called(member, rows):
    return member(rows) if callable(member) else member


def assert_same(found, expected, where=""):
    """Numbers may differ by the rounding of a float32 solve, and a dict may have gained keys."""
    if isinstance(expected, dict):
        if "adjustments" in expected and found["adjusted"] in (0, 1) and not 0 <= expected["adjusted"] <= 1:
            # A mended fault: an adjusted probability now stops at 0 or 1.
            assert found["adjusted"] == (expected["adjusted"] > 1), where
            expected = {key: value for key, value in expected.items() if not key.startswith("adjust")}
        for key, value in expected.items():
            if (key, value) == ("feature_importances_", None):  # a fault, where the rows could not be recovered
                continue
            assert key in found, f"{where}.{key}"
            assert_same(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for place, value in enumerate(expected):
            assert_same(found[place], value, f"{where}[{place}]")
    elif isinstance(expected, float):
        # Importances come from such a solve too, so the release's own differ by 1e-6 from one processor to another.
        tolerance = 1e-3 if ".explain" in where else 1e-5 if "importances" in where else 1e-7
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=where)
    else:
        assert found == expected, where
