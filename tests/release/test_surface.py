"""A program written against a release keeps working. The files in `surfaces/` never change."""

import json
from contextlib import chdir
from pathlib import Path

import pytest

from tests.release.surface import surface

pytestmark = [
    pytest.mark.xdist_group("surface"),
    pytest.mark.parametrize(
        "released",
        [pytest.param(json.loads(p.read_text()), id=p.stem) for p in Path(__file__).with_name("surfaces").iterdir()],
    ),
]
# Defaults that have improved since. A value that the user passes means what it did.
NEW_DEFAULTS = {("geomml.compare", "k"): "'auto'", ("geomml.LocalGMML", "n_rounds"): "5"}
# CHANGELOG.md gives the upgrade step for each of these.
REMOVED = {"model.classes", "model.estimator", "model.method"}
REMOVED_FLAGS = {"fit --folds", "fit --time-budget", "fit --max-rows"}


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("surface")):
        return surface()


@pytest.mark.parametrize("part", ["names", "keys"])
@pytest.mark.slow
def test_nothing_is_gone(released, today, part):
    assert set(released[part]) - set(today[part]) <= REMOVED


def test_flags_are_given_as_before(released, today):
    for flag, (takes_value, required) in released["flags"].items():
        if flag in REMOVED_FLAGS:
            continue
        assert today["flags"][flag][0] == takes_value, flag
        assert today["flags"][flag][1] <= required, flag
    old_commands = {flag.split()[0] for flag in released["flags"]}
    added = today["flags"].keys() - released["flags"].keys()
    assert [flag for flag in added if flag.split()[0] in old_commands and today["flags"][flag][1]] == []


def test_calls_mean_what_they_did(released, today):
    for function, before in released["signatures"].items():
        now = today["signatures"][function]
        for name, (place, by_keyword, default) in before.items():
            if default == "":  # the name of a **keywords parameter is no part of a call
                continue
            assert place is None or now[name][0] == place, (function, name)
            assert now[name][1] >= by_keyword, (function, name)
            assert default is None or now[name][2] == NEW_DEFAULTS.get((function, name), default), (function, name)
        assert [name for name in now if name not in before and now[name][2] is None] == [], function
