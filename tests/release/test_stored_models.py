"""Files and pickles that releases wrote, with their answers. Never regenerate or edit them."""

import datetime
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import make_pipeline

import geomml
from tests.release.answers import answers_of, assert_same, rows_for

HERE = Path(__file__).parent
VERSION_1, PICKLES, COMMITS = HERE / "version_1", HERE / "pickles", {2: "31e8910", 3: "d860185"}
ANSWERS = json.loads((VERSION_1 / "answers.json").read_text())
LATER_ANSWERS = {number: json.loads((HERE / f"version_{number}/answers.json").read_text()) for number in COMMITS}


@pytest.mark.parametrize("name", ANSWERS["estimators"])
def test_version_1_estimators_open(name):
    model, answer = geomml.load(VERSION_1 / f"{name}.model"), ANSWERS["estimators"][name]
    rows = pd.DataFrame(answer["rows"], columns=answer["columns"])
    np.testing.assert_allclose(model.transform(rows), answer["transformed"], atol=1e-9)
    assert type(clone(model)).__name__ == answer["class"]
    assert getattr(model, "threshold_", None) == answer["threshold"]


def test_a_version_1_stream_carries_on():
    model, answer = geomml.load(VERSION_1 / "streamed.model"), ANSWERS["estimators"]["streamed"]
    model.partial_fit(answer["rows"], [datetime.date(2020, 1, 1)] * len(answer["rows"]))
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), ANSWERS["carried_on"], atol=1e-9)


@pytest.mark.parametrize("name", ANSWERS["tables"])
def test_version_1_table_models_open(name):
    model, answer = geomml.load(VERSION_1 / f"{name}.model"), ANSWERS["tables"][name]
    np.testing.assert_allclose(model.transform(VERSION_1 / "new.csv"), answer["transformed"], atol=1e-9)
    if "predicted" in answer:
        assert model.predict(VERSION_1 / "new.csv").tolist() == answer["predicted"]
        assert model.neighbors(VERSION_1 / "new.csv", 1)["neighbor_1"].to_list() == answer["nearest"]


@pytest.mark.parametrize(("version", "name"), [(v, name) for v, answers in LATER_ANSWERS.items() for name in answers])
def test_later_models_answer_as_they_did(version, name):
    model = geomml.load(HERE / f"version_{version}/{name}.model")
    assert_same(answers_of(model, rows_for(name)), LATER_ANSWERS[version][name])


@pytest.mark.parametrize(
    "path", sorted(VERSION_1.parent.glob("version_*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
@pytest.mark.slow
def test_an_upgraded_model_saves_again(path, tmp_path):
    model, rows = geomml.load(path), rows_for(path.stem)
    geomml.save(model, tmp_path / "m")
    expected = answers_of(model, rows)
    assert "transform" in expected
    for again in (geomml.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert repr(again) == repr(model)
        assert_same(answers_of(again, rows), expected)


@pytest.mark.parametrize(("version", "commit"), COMMITS.items())
@pytest.mark.slow
def test_later_pickles_load(version, commit):
    expected = LATER_ANSWERS[version] | json.loads((PICKLES / f"{commit}.json").read_text())
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        models = pickle.loads((PICKLES / f"{commit}.pickle").read_bytes())
    assert expected.keys() - models.keys() == {"searched"}  # it holds one of scikit-learn's splitters
    for name, model in models.items():
        model = make_pipeline(*model) if isinstance(model, list) else model
        assert_same(answers_of(model, rows_for(name)), expected[name], name)


def test_a_version_1_lmnn_still_refits_to_the_optimum():
    assert geomml.load(VERSION_1 / "LMNN.model").ridge == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles_of_version_1_load():
    models = pickle.loads((PICKLES / "580efb8.pickle").read_bytes())
    answers = json.loads((PICKLES / "580efb8.json").read_text())
    for name, answer in answers["estimators"].items():
        model, rows = models[name], pd.DataFrame(answer["rows"], columns=answer["columns"])
        # A Pipeline's own pickle holds only between like versions of scikit-learn, so its steps are run by hand.
        for step in [step for _, step in model.steps] if name == "pipeline" else [model]:
            rows = pickle.loads(pickle.dumps(step)).transform(rows)
            clone(step)
        np.testing.assert_allclose(rows, answer["transformed"], atol=1e-9)
        assert isinstance(rows, pd.DataFrame) == (name == "framed")
        assert getattr(model, "threshold_", None) == answer["threshold"]
    assert models["metric"](*answers["estimators"]["wide"]["rows"][:2]) == pytest.approx(answers["metric"])
    for name, answer in answers["tables"].items():
        np.testing.assert_allclose(models[name].transform(VERSION_1 / "new.csv"), answer["transformed"], atol=1e-9)
        assert models[name].predict(VERSION_1 / "new.csv").tolist() == answer["predicted"]
    rows = ANSWERS["estimators"]["streamed"]["rows"]
    models["streamed"].partial_fit(rows, [datetime.date(2020, 1, 1)] * len(rows))
    np.testing.assert_allclose(models["streamed"].get_mahalanobis_matrix(), ANSWERS["carried_on"], atol=1e-9)


def test_an_upgraded_model_keeps_its_column_options_for_a_refit():
    parameters = geomml.load(Path(__file__).with_name("version_3") / "table-grouped.model").get_params()
    assert (parameters["id"], parameters["group"], parameters["categorical"]) == ("id", "leaves", ["soil"])
