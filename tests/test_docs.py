"""The docs' examples run, their links lead somewhere, and the reference is complete."""

import doctest
import json
import re
import runpy
import shutil

import pytest

import geomml
from tests.support import LEARNERS, ROOT, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
@pytest.mark.slow
def test_examples_run(page, folder):
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "docs"}
    for language, code in re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        # The study takes a minute, and has tests of its own.
        for line in re.findall(r"(?m)^geomml (?!study)([^#\n]*)", code) if language == "sh" else []:
            assert run(line).output


@pytest.mark.parametrize("page", ["Makefile", "README.md"])
@pytest.mark.slow
def test_the_first_comparisons_show_a_learned_distance_helping(page, folder):
    shutil.copytree(ROOT / "examples", "examples")
    line = re.search(r"geomml (compare .*)", (ROOT / page).read_text("utf-8"))[1]
    assert ", a clear gain over plain" in json.loads(run(f"{line} --no-baselines --json").stdout)["verdict"]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_reference_names_all_that_is_public():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    names = [
        name for module in (geomml, geomml.spd, geomml.pairs, geomml.plot, geomml.retrieval) for name in module.__all__
    ]
    names += [name for kind in LEARNERS for name in kind().get_params()]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


def test_the_pairs_example_beats_plain_distance(capsys):
    runpy.run_path(str(ROOT / "examples/duplicates.py"))
    plain, learned = map(float, re.findall(r"distance: +(\S+)", capsys.readouterr().out))
    assert learned > plain + 0.05


PUBLIC = [getattr(module, name) for module in (geomml, geomml.pairs) for name in module.__all__]


@pytest.mark.parametrize("kind", [each for each in PUBLIC if isinstance(each, type)], ids=lambda kind: kind.__name__)
def test_each_public_class_has_an_example_that_runs(kind):
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, 0))
    assert outcome.attempted > 0 == outcome.failed
