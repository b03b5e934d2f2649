import gzip
import json
import os
from pathlib import Path

import pytest

from tests.support import SHARED, needs_shared, run
from tests.tables.test_columns import expectations

pytestmark = pytest.mark.usefixtures("plants")
QUICK = "compare plants.csv --label kind --methods euclidean,gmml --no-baselines"


@pytest.mark.slow
def test_results_go_to_standard_output_and_notices_to_standard_error():
    result = run("compare plants.csv --label kind")
    verdict, rivals, classes, methods, last = (part.splitlines() for part in result.stdout.split("\n\n"))
    names = [line.split()[0] for line in methods[2:]]
    assert names == ["auto", "euclidean", "gmml", "local-gmml"]
    assert ("baseline" in verdict[-1], len(rivals), classes[1].split()[-2:]) == (True, 6, ["recall", "precision"])
    assert (len(verdict[0]) < 100, "interval" in verdict[0], "95% interval" in verdict[1]) == (True, False, True)
    assert "Saved" in run(last[0].removeprefix("Next: geomml ")).stderr
    assert "Set aside 'id'" in result.stderr
    assert "5 missing values in 'width'" in result.stderr


def test_json_has_the_promised_keys_and_inspect_agrees():
    summary = json.loads(run(f"{QUICK} --json").stdout)
    assert (
        summary["data"].items()
        >= {
            "rows": 90,
            "classes": 3,
            "label": "kind",
            "numeric": ["height", "width", "leaves"],
            "categorical": ["soil"],
            "set_aside": ["id"],
        }.items()
    )
    assert summary["methods"][1].keys() >= {"name", "accuracy", "balanced_accuracy", "fit_seconds", "error"}
    assert summary["recommended"] in ("euclidean", "gmml")
    for stdin in (Path("plants.csv").read_bytes(), gzip.compress(Path("plants.csv").read_bytes())):
        assert json.loads(run("inspect - --label 6 --json", stdin=stdin).stdout)["data"] == summary["data"]
    assert "id (identifier)" in run("inspect plants.csv --label kind").stdout


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("compare absent.csv", 1, "no file absent.csv"),
        ("compare . --label kind", 1, "is a folder"),
        ("compare plants.csv --label knd", 1, "Did you mean 'kind'"),
        ("compare plants.csv --label id", 1, "identifier"),
        (f"{QUICK} -k 500", 1, "smaller k"),
        (f"{QUICK} --report plants.csv", 1, "would overwrite"),
        (f"{QUICK} --report a --save ./a", 1, "would overwrite"),
        (f"{QUICK} --save no/folder", 1, "missing or read-only"),
        ("compare plants.csv --label kind --methods gmml --time-budget 1e-9", 1, "No method finished"),
        (f"{QUICK} --scoring r2", 1, "no score 'r2' for classes"),
        ("compare", 2, "FILE or --dataset"),
        ("compare plants.csv --dataset iris", 2, "FILE or --dataset"),
        ("compare --dataset irs", 2, "Choose from iris"),
        ("compare plants.csv --methods gml", 2, "Did you mean 'gmml'"),
        ("compare plants.csv --folds 1", 2, "--folds"),
        ("fit plants.csv --stream --method lmnn -o m", 2, "Only gmml"),
        ("fit plants.csv --label kind --components 50 -o m", 1, "only 7 columns"),
        ("predict plants.csv plants.csv", 1, "not a geomml model"),
    ],
)
def test_one_clear_error_and_nothing_lost(command, status, message):
    before = Path("plants.csv").read_bytes()
    errors = [line for line in run(command, status).stderr.splitlines() if line.startswith("Error:")]
    assert len(errors) == 1
    assert message in errors[0]
    assert (os.listdir(), Path("plants.csv").read_bytes()) == (["plants.csv"], before)


def test_markup_and_control_codes_stay_text(plants):
    plants.rename(columns={"soil": "[bold]s\x1b[2J"}).replace("fern", "\x1b]0;x\x07").to_csv("odd.csv", index=False)
    result = run("inspect odd.csv --label kind")
    assert r"[bold]s\x1b[2J" in result.stdout
    assert not {"\x1b", "\x07"} & set(
        result.output + run("compare odd.csv --label kind --methods gmml --folds 2").output
    )


@needs_shared
@pytest.mark.parametrize("expected", expectations(), ids=lambda row: row["file"])
@pytest.mark.slow
def test_public_tables_are_compared_to_the_end(expected):
    words = ["compare", SHARED / "tables" / expected["file"], "--label", expected["label"]]
    summary = json.loads(run([*words, "--folds", 2, "--max-rows", 200, "--no-baselines", "--json"]).stdout)
    assert [result["error"] for result in summary["methods"]] == [None] * 4
