"""What `link` and `dedupe` find, and how they take answers."""

import doctest

import numpy as np
import pandas as pd
import pytest

import geomml
from benchmarks.link_tasks import Task
from benchmarks.people import people
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:The data do not settle", "ignore:So few rows")


def f1(rows, entities, **arguments):
    return Task("", "", rows, entities).f1(geomml.dedupe(rows, **arguments)["group"].to_numpy())


def two_lists(n_rows=600, seed=50):
    """Return two tables whose index is the number of the person."""
    rows, entities = people(n_rows, seed)
    rows, is_again = rows.set_index(entities), pd.Series(entities).duplicated().to_numpy()
    left, right = rows[~is_again], rows[is_again].groupby(level=0).head(1)
    return left[40:], right


@pytest.mark.parametrize("function", [geomml.link, geomml.dedupe])
def test_the_examples_run(function):
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(function.__doc__, {}, "", None, 0))
    assert outcome.attempted > 0 == outcome.failed


@pytest.mark.parametrize("repeated", [0.03, *(pytest.param(each, marks=pytest.mark.slow) for each in (0.3, 0.9))])
def test_people_are_grouped_however_many_repeat(repeated):
    rows, entities = people(800, 51, repeated)
    before, review = rows.copy(), geomml.dedupe(rows, return_review=True)[1]
    # Relatives at one address pass for duplicates until someone says otherwise.
    assert f1(rows, entities) > 85
    assert (
        f1(rows, entities, known=review.with_columns(same=entities[review["left"]] == entities[review["right"]])) > 96
    )
    pd.testing.assert_frame_equal(rows, before)


@pytest.mark.parametrize("n_rows", [2, 10, 500])
def test_strangers_stay_apart(n_rows):
    rows = people(n_rows, 52, repeated=0)[0].drop_duplicates("street")
    found = geomml.dedupe(rows)
    assert found["group"].to_list() == list(range(1, len(rows) + 1)) and found["id"].to_list() == list(rows.index)
    assert geomml.link(rows[::2], rows[1::2]).is_empty()


def test_two_lists_are_linked_one_to_one_by_their_index_labels():
    left, right = two_lists()
    found = geomml.link(left, right)
    assert found.columns == ["left", "right", "probability"] and found["probability"].is_between(0.5, 1).all()
    assert (found["left"] == found["right"]).mean() > 0.97
    assert (found["left"] == found["right"]).sum() >= 0.98 * len(left.index.intersection(right.index))
    assert found["left"].is_unique().all() and found["right"].is_unique().all()


def test_many_left_rows_may_share_a_right_one():
    rows, entities = people(600, 53, repeated=0.6)
    is_again = pd.Series(entities).duplicated().to_numpy()
    found = geomml.link(rows[is_again], rows[~is_again], many=True)
    assert found["left"].is_unique().all()
    assert (entities[found["left"]] == entities[found["right"]]).sum() > 0.97 * is_again.sum()


def test_other_names_and_formats_give_the_same_pairs():
    left, right = two_lists(300)
    born = pd.to_datetime(right["born"], errors="coerce", format="%Y-%m-%d").dt.strftime("%d/%m/%Y")
    other = right.assign(born=born.fillna(right["born"]), town=right["town"].str.upper())
    other = other.rename(columns={"first_name": "First Name"})
    expected = geomml.link(left, right)[:, :2]
    assert geomml.link(left, other)[:, :2].equals(expected)
    on = {name: f"{name} 2" for name in left}
    assert geomml.link(left, right.add_suffix(" 2"), on=on)[:, :2].equals(expected)
    with pytest.raises(ValueError, match="No column has the same name"):
        geomml.link(left, right.add_suffix(" 2"))


def test_a_rare_value_counts_for_more():
    rows = people(400, 54, repeated=0)[0].assign(town="london")
    rows.loc[:1, ["first_name", "surname", "born"]] = [["ann", "mercer", "1980-01-02"], ["anne", "mercer", None]]
    rows.loc[:1, ["email", "phone", "plan", "street"]] = None
    rare, common = (geomml.dedupe(rows.assign(town=[town] * 2 + ["london"] * 398)) for town in ("quendon", "london"))
    rare, common = (abs((each["group"][1] != 1) - each["probability"][0]) for each in (rare, common))
    assert rare > common


def test_missing_values_and_common_ones_join_no_rows():
    rows = people(400, 54, repeated=0)[0].assign(town="london")
    with pytest.warns(UserWarning, match="Left 2 rows apart from an equal row"):
        found = geomml.dedupe(pd.concat([rows, pd.DataFrame({"town": ["london"] * 3 + [None] * 2})], ignore_index=True))
    assert found["group"][400:].n_unique() == 5


def test_numbers_alone_match_only_beyond_chance():
    X = np.random.default_rng(0).normal(size=(500, 6))
    groups = geomml.dedupe(np.vstack([X, X[:10] + 1e-3]))["group"].to_numpy()
    assert groups.tolist() == [*range(1, 501), *range(1, 11)]
    assert geomml.dedupe(X[:, :1])["group"].n_unique() == 500


def test_an_id_that_only_counts_rows_is_not_compared_but_a_tax_number_is():
    rows = people(200, 55, repeated=0)[0][["town", "plan"]]
    taxed = rows.assign(tax_id=np.random.default_rng(0).integers(10**8, 10**9, 200))
    shuffled = taxed.sample(frac=1, random_state=0)
    numbered = [each.assign(id=[f"c{row}" for row in range(200)]) for each in (taxed, shuffled)]
    assert dict(geomml.link(*numbered)[:, :2].rows()) == {f"c{row}": f"c{at}" for at, row in enumerate(shuffled.index)}


@pytest.mark.slow
def test_a_review_improves_a_hard_table_and_is_not_asked_twice():
    rows, entities = people(1500, 56, repeated=0.15, noise=0.35)
    rows = rows[["first_name", "surname", "town", "born"]]
    review = geomml.dedupe(rows, return_review=True)[1]
    assert review.columns[:3] == ["left", "right", "same"] and review.height == 50 == review["same"].null_count()
    assert review["town (right)"].to_list() == rows["town"].replace({np.nan: None})[review["right"].to_numpy()].tolist()
    known = review.with_columns(same=entities[review["left"]] == entities[review["right"]])
    assert f1(rows, entities, known=known) > f1(rows, entities) == f1(rows, entities, known=review)
    again = geomml.dedupe(rows, known=known, return_review=True)[1]
    assert not {*again[:, :2].rows()} & {*review[:, :2].rows()}


@pytest.mark.parametrize("seed", range(2))
def test_even_perverse_answers_are_honoured(seed):
    rows, entities = people(200, seed, repeated=0.5, noise=0.05)
    order = np.argsort(entities, kind="stable").reshape(-1, 2)[::3]
    known = pd.DataFrame(order, columns=["left", "right"]).assign(same=entities[order[:, 0]] != entities[order[:, 1]])
    groups = geomml.dedupe(rows, known=known)["group"].to_numpy()
    assert (groups[order[:, 0]] == groups[order[:, 1]]).tolist() == known["same"].tolist()
    found = {*geomml.link(rows.iloc[order[:, 0]], rows.iloc[order[:, 1]], known=known)[:, :2].rows()}
    assert [tuple(pair) in found for pair in order.tolist()] == known["same"].tolist()


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(0, 1, "yes"), (1, 0, "no")], "both yes and no"),
        ([(0, 1, "yes"), (1, 2, "yes"), (0, 2, "no")], "join those rows through others"),
        ([(0, 99, "yes")], "no row of .* has that id"),
        ([(0, 1, "probably")], "Write yes or no"),
    ],
)
def test_answers_that_cannot_be_followed_are_refused(answers, message):
    with pytest.raises(ValueError, match=message):
        geomml.dedupe(people(20)[0], known=pd.DataFrame(answers, columns=["left", "right", "same"]))


def test_doubt_is_told():
    rows = people(1500, 57, repeated=0.2, noise=0.5)[0][["surname", "town", "born"]]
    with pytest.warns(UserWarning, match=r"do not settle.*over (5[1-9]|6\d)%.*return_review=True"):
        geomml.dedupe(rows)


def test_a_shared_town_makes_no_match_in_a_tiny_table():
    left = {"name": ["Ann Mercer", "Tom Okafor"], "city": ["Leeds", "York"], "born": [1985, 1990]}
    right = {"name": ["Zoe Brandt", "Tom Okafer"], "city": ["Leeds", "York"], "born": [1959, 1990]}
    for on in (None, ["name", "city"]):
        assert geomml.link(left, right, on=on)[:, :2].rows() == [(1, 1)]


def test_dates_in_an_unknown_order_are_told():
    with pytest.warns(UserWarning, match="whether the day or the month comes first"):
        geomml.dedupe({"name": ["Ann Mercer", "Tom Okafor"], "born": ["04/03/2020", "06/05/2021"]})


def test_a_full_name_meets_a_first_name_and_a_surname():
    left, right = (each[["first_name", "surname", "town", "plan"]] for each in two_lists())
    joined = right.assign(name=right["first_name"] + " " + right["surname"]).drop(columns=["first_name", "surname"])
    found = geomml.link(left, joined)
    assert (found["left"] == found["right"]).sum() > 0.6 * len(left.index.intersection(right.index))
    assert (found["left"] == found["right"]).mean() > 0.9


@pytest.mark.parametrize("n_rows", [30, 600])
@pytest.mark.parametrize("column", ["town", "plan"])
def test_a_row_with_only_a_common_value_matches_no_one(n_rows, column):
    rows = people(n_rows, 52)[0].assign(town=lambda rows: rows["town"].mask(rows.index % 6 == 0, "Leeds"))
    sparse = pd.DataFrame({column: rows[column].mode()[:1]}).reindex(columns=rows.columns).astype(object)
    groups = geomml.dedupe(pd.concat([rows, sparse], ignore_index=True))["group"]
    assert (groups == groups[-1]).sum() == 1
    assert 5 not in geomml.link(pd.concat([rows[:5], sparse], ignore_index=True), rows)["left"]


def test_a_row_with_only_a_rare_value_still_finds_its_match():
    rows = people(600, 52, repeated=0)[0].dropna(subset="email", ignore_index=True)
    found = geomml.link(pd.concat([rows[:200], rows[["email"]][300:301]]), rows)
    assert (300, 300) in found.select("left", "right").rows()


def test_the_readme_gives_what_linking_its_airports_finds():
    found = geomml.link(*(ROOT / f"examples/airports/{name}.csv" for name in ("ourairports", "openflights")))
    text, n_equal = (ROOT / "README.md").read_text("utf-8"), (found["left"] == found["right"]).sum()
    assert f"finds {len(found)} pairs" in text
    assert f"{n_equal} of the 82" in text
