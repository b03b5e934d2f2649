import io
import json
from pathlib import Path

import pandas as pd
import pytest

import geomml
from benchmarks.people import people
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore:The data do not settle", "ignore:So few rows")


@pytest.fixture
def contacts(folder):
    rows = people(300, 60, noise=0.3)[0]
    rows.insert(0, "id", [f"{number:04}" for number in range(300)])
    rows.to_csv("all.csv", index=False)
    rows[:150].to_csv("a.csv", index=False)
    rows[150:].to_csv("b.csv", index=False, sep=";", encoding="utf-8-sig")
    return rows


def test_the_commands_and_audit_give_what_python_gives(contacts):
    assert run("link a.csv b.csv").stdout == geomml.link(contacts[:150], contacts[150:]).write_csv()
    found = geomml.dedupe(contacts)
    assert run("dedupe all.csv").stdout == found.write_csv()
    listed = json.loads(run("audit all.csv --no-label --json").stdout)["duplicates"]
    groups = [ids for ids in found.group_by("group").agg("id")["id"].to_list() if len(ids) > 1]
    assert sorted(each["ids"] for each in listed) == sorted(groups)


@pytest.mark.parametrize("command", ["dedupe all.csv", "link a.csv b.csv"])
def test_answers_survive_a_spreadsheet_and_are_never_overwritten(command, contacts):
    run(f"{command} --review r.csv -o out.csv")
    review = pd.read_csv("r.csv")  # As a spreadsheet does, this drops the ids' leading zeros.
    review.assign(same=["Yes", " no", *[None] * (len(review) - 2)]).to_csv("r.csv", index=False, sep=";")
    review[2:3].assign(same="y").to_excel("more.xlsx", index=False)
    assert "your 3 answers" in run(f"{command} --known r.csv --known more.xlsx -o out.csv").stderr
    found, pairs = pd.read_csv("out.csv"), review[["left", "right"]].to_numpy()[:3]
    if "group" in found:
        assert [found["group"][a] == found["group"][b] for a, b in pairs] == [True, False, True]
    else:
        assert [((found["left"] == a) & (found["right"] == b)).any() for a, b in pairs] == [True, False, True]
    answered = Path("r.csv").read_bytes()
    assert "holds answers" in run(f"{command} --review r.csv", 1).stderr
    assert "would overwrite" in run(f"{command} --known r.csv -o r.csv", 1).stderr
    assert Path("r.csv").read_bytes() == answered


def test_text_stays_text_in_the_page_and_the_review(contacts):
    rows = contacts.rename(columns={"town": "<img src=x>"}).assign(plan="=1+" + contacts["plan"] + "<script>")
    rows.to_csv("t.csv", index=False)
    run("dedupe t.csv --report page.html --review r.csv")
    page = Path("page.html").read_text("utf-8")
    assert "&lt;img src=x&gt;" in page and "<mark>" in page and "<img" not in page and "<script" not in page
    assert pd.read_csv("r.csv")["plan (left)"].dropna().str.startswith("'=").all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--on surnam", "Did you mean 'surname'"),
        ("--id plan", "cannot identify them"),
        ("-o a.csv", "would overwrite"),
        ("--review r.npy", "not r.npy"),
        ("--known a.csv", "no column 'left'"),
    ],
)
def test_bad_flags_name_the_cause(flags, message, contacts):
    assert message in run(f"link a.csv b.csv {flags}", 1).stderr


@pytest.mark.parametrize("text", ["name\nAnn Lee\n", "name,town\nAnn Lee,\nAnn Lee,\n", "name,x\nAnn Lee,1\n,\nBo,2\n"])
def test_the_smallest_tables(text, folder):
    Path("t.csv").write_text(text)
    for command in ("dedupe t.csv", "link t.csv t.csv"):
        run(f"{command} --header -o out.csv --review r.csv --report page.html")
        assert pd.read_csv("out.csv")["probability"].between(0, 1).all() and Path("page.html").stat().st_size


def test_a_list_of_names_alone(folder):
    names = ["Ann Mercer", "Mary Jo Smith", "Li Wei", "Tom Okafor", "Zoe Brandt", "Omar Diallo", "ann mercer"]
    Path("t.csv").write_text("\n".join(["name", *names]))
    assert pd.read_csv(io.StringIO(run("dedupe t.csv").stdout))["group"].tolist() == [1, 2, 3, 4, 5, 6, 1]
    for given in (names, pd.Series(names)):
        assert geomml.dedupe(given)["group"].to_list() == [1, 2, 3, 4, 5, 6, 1]
    pd.DataFrame({"name": names, "email": [f"{name.lower()[:3]}@x.org" for name in names]}).to_csv("t.csv", index=False)
    assert [each["rows"] for each in json.loads(run("audit t.csv --json").stdout)["duplicates"]] == [[1, 7]]
