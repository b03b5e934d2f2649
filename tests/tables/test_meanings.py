"""Stray cells, local times, declared types and several header rows mean what their owners meant."""

import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import geomml
from geomml import MetricRegressor, read_table
from geomml._tables.given_labels import is_continuous
from geomml._tables.new_rows import NewRows

pytestmark = pytest.mark.usefixtures("folder")
N = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"a": RNG.normal(size=N).round(2), "y": ["p", "q"] * (N // 2)})
LOCAL = pd.Timestamp("2023-01-01 04:00") + pd.to_timedelta(3 * np.arange(N), "D") + pd.to_timedelta(np.arange(N), "min")
CHICAGO = LOCAL.tz_localize("America/Chicago")


def seconds(moments):
    return (pd.DatetimeIndex(moments) - pd.Timestamp(0)).total_seconds().tolist()


def sources(column, name="c"):
    """The same table as each kind of typed source."""
    frame = BASE.assign(**{name: column})
    frame.to_parquet("t.parquet")
    return [frame, pa.table(frame), "t.parquet"]


def read_csv(column, name="c", **options):
    BASE.assign(**{name: column}).to_csv("t.csv", index=False)
    return read_table("t.csv", "y", **options)


def new_dates(table, column):
    return next(NewRows(pd.DataFrame({"a": 0.0, "c": column}), table.schema).features()).dates[0].tolist()


STRAYS = {">20": 20, "<0.37": 0.37, "≥ 5": 5, "65+": 65, "1,100 - 1,180": 1140, "3 to 4": 3.5, "-4--2": -3, "T": np.nan}


@pytest.mark.parametrize("options", [{}, {"numeric": "c"}])
def test_a_bound_or_a_range_gives_its_number_and_other_text_is_missing(options):
    column = [*STRAYS, "9-1", *map(str, range(0, 20 * (N - 9), 20))]
    expected = [*STRAYS.values(), np.nan, *range(0, 20 * (N - 9), 20)]
    for table in (read_csv(column, **options), read_table(BASE.assign(c=column), "y", **options)):
        np.testing.assert_array_equal(table.features.numeric[:, 1], expected)
        assert "7 bounds or ranges give their number and 2 cells of text count as missing" in table.notices[0]
    for cell, number in STRAYS.items():
        np.testing.assert_array_equal(next(NewRows({"a": 0, "c": cell}, table.schema).features()).numeric[0, 1], number)


def test_bands_stay_categories_and_words_are_never_numeric():
    assert "c" in read_csv(["1", "2-10", "11-100", "over 100"] * 30).schema.categorical
    assert read_csv(["2-10", "11-100"] * 60, numeric="c").features.numeric[:2, 1].tolist() == [6, 55.5]
    with pytest.raises(ValueError, match="'red' in the numeric column 'c'"):
        read_csv(["red", "green"] * 60, numeric="c")


def test_codes_with_hyphens_are_no_ranges():
    assert "c" not in read_csv([f"{100 + i}-{500 + i}" if i % 4 else f"{100 + i}" for i in range(N)]).schema.numeric
    table = read_csv(["02134-9999", *range(20_000, 20_000 + 7 * (N - 1), 7)])
    assert np.isnan(table.features.numeric[0, 1])


def test_a_few_numbers_with_bounds_are_numeric_under_either_decimal_mark():
    assert read_csv([*range(1, 11), ">20", "<0,5"] * 10).features.numeric[9:12, 1].tolist() == [10, 20, 0.5]


def test_postcodes_with_a_stray_cell_are_still_codes():
    assert "c" in read_csv(["unknown", *(f"0{1000 + i % 40}" for i in range(N - 1))]).schema.categorical


def test_every_source_gives_the_local_clock():
    records = [{"a": 1.0 * i, "y": "pq"[i % 2], "c": moment.to_pydatetime()} for i, moment in enumerate(CHICAGO)]
    tables = [
        read_table(source, "y") for source in [*sources(CHICAGO), pl.from_pandas(BASE.assign(c=CHICAGO)), records]
    ]
    for table in [*tables, read_csv(CHICAGO)]:
        assert table.features.dates[0].tolist() == seconds(LOCAL)
    for table in tables:
        for column in (LOCAL, CHICAGO.tz_convert("UTC"), CHICAGO.tz_convert("Asia/Tokyo"), CHICAGO.astype(str)):
            assert new_dates(table, column) == seconds(LOCAL)
    assert new_dates(read_csv(LOCAL), CHICAGO) == seconds(LOCAL)


def test_times_in_utc_move_to_the_offset_of_the_training_times():
    tokyo = LOCAL.tz_localize("Asia/Tokyo")
    assert new_dates(read_csv(tokyo), tokyo.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%SZ")) == seconds(LOCAL)


def test_one_odd_date_never_changes_another():
    table = read_csv(LOCAL.strftime("%m/%d/%Y"))
    for odd in ("99/99/9999", "01.01.2023", "02.03.2023"):
        assert new_dates(table, ["01/07/2023", odd])[0] == seconds(["2023-01-07"])[0]
    with pytest.raises(ValueError, match=r"'13/01/2023' in 'c' has its day first.*'01/07/2023'"):
        new_dates(table, ["01/07/2023", "13/01/2023"])
    assert new_dates(table, LOCAL.strftime("%d/%m/%Y")) == seconds(LOCAL.normalize())
    mistyped = read_csv(["13/01/2023", *LOCAL.strftime("%m/%d/%Y")[1:]])
    assert mistyped.features.dates[0].tolist() == seconds([pd.Timestamp("2023-01-13"), *LOCAL.normalize()[1:]])


@pytest.mark.parametrize(
    ("name", "first", "last"), [("dob", -95, -70), ("joined", -75, -5), ("expires", -2, 29), ("due", 14, 29)]
)
def test_years_of_two_digits_get_their_century(name, first, last):
    years = dt.datetime.now(dt.UTC).year + np.linspace(first, last, N).astype(int)
    table = read_csv([f"04/27/{year % 100:02}" for year in years], name)
    assert table.features.dates[0].tolist() == seconds([f"{year}-04-27" for year in years])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("frequency", ["D", "W", "W-WED", "M", "Q", "Q-MAR", "Y", "Y-JUN", "h", "min"])
def test_a_period_is_the_date_that_it_starts(frequency):
    periods = pd.period_range("1965-03-02", periods=N, freq=frequency)
    for source in [*sources(periods), BASE.assign(c=periods.astype(object))]:
        assert read_table(source, "y").features.dates[0].tolist() == seconds(periods.start_time)


def test_times_of_day_and_durations_in_a_workbook():
    lengths = 1800 * np.arange(N) + 0.5
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet, formats = book.add_worksheet(), [book.add_format({"num_format": f}) for f in ("hh:mm", "[h]:mm:ss")]
        sheet.write_row(0, 0, ["start", "length", "y"])
        sheet.write_column(1, 0, np.arange(N) / N, formats[0])
        sheet.write_column(1, 1, lengths / 86_400, formats[1])
        sheet.write_column(1, 2, BASE["y"])
    features = read_table("t.xlsx", "y").features
    np.testing.assert_allclose(features.dates[0], np.arange(N) * 720, atol=1e-3)
    np.testing.assert_allclose(features.numeric[:, 0], lengths, atol=1e-3)


def test_a_time_unit_does_not_matter_without_ranks():
    X = pl.DataFrame({"a": BASE["a"].to_numpy(), "t": LOCAL.to_numpy().astype("M8[us]")})
    model = MetricRegressor("euclidean", ranks=False).fit(X, np.arange(N) / 7)
    np.testing.assert_array_equal(model.transform(X), model.transform(X.cast({"t": pl.Datetime("ms")})))


def test_lists_of_tags_are_text_from_every_source():
    tags = [["pool", "gym"], [], ["lift"], None] * 30
    BASE.assign(c=tags).to_json("t.jsonl", orient="records", lines=True)
    sets = BASE.assign(c=[each and set(each) for each in tags])
    for source in [*sources(tags), "t.jsonl", pl.from_pandas(BASE.assign(c=tags)), sets]:
        assert (table := read_table(source, "y")).features.texts[0][:4].tolist() == ["gym; pool", "", "lift", ""]
    for cell, text in [(["pool", "gym"], "gym; pool"), ([], "")]:
        assert next(NewRows({"a": 0, "c": cell}, table.schema).features()).texts[0].tolist() == [text]


def test_a_declared_order_places_a_category_that_no_row_has():
    grades, codes = ["low", "fair", "good", "high", "top"], np.array([0, 1, 2, 4] * 30)
    column = pd.Categorical.from_codes(codes, grades, ordered=True)
    for source in [
        *sources(column),
        pl.from_pandas(BASE).with_columns(c=pl.Series(list(column), dtype=pl.Enum(grades))),
    ]:
        schema = read_table(source, "y").schema
        assert (schema.categorical["c"], schema.ordered) == (grades, ["c"])
    model = MetricRegressor().fit(pd.DataFrame({"c": column, "a": BASE["a"]}), 10 * codes + RNG.normal(size=N))
    assert 22 < model.predict({"c": "high", "a": 0})[0] < 38


def test_the_time_between_two_dates_is_learned():
    nights = RNG.integers(1, 15, N)
    X = pd.DataFrame({"arrival": LOCAL, "departure": LOCAL + pd.to_timedelta(nights, "D")}).sample(
        frac=1, random_state=0
    )
    y = 80.5 * nights[X.index]
    assert MetricRegressor().fit(X[:90], y[:90]).score(X[90:], y[90:]) > 0.9


def test_the_end_of_a_long_text_counts_up_to_the_limit():
    texts = [f"{'whereas the party ' * 300}clause {i % 7} of {i}" for i in range(20)]
    assert geomml.fit({"c": texts}).neighbors({"c": texts}, k=2)["distance_2"].min() > 0.01
    assert "first 100,000 characters" in read_csv(["a b " * 30_000, *(f"a b {i}" for i in range(N - 1))]).notices[0]


@pytest.mark.parametrize("seed", range(10))
def test_a_bell_of_whole_numbers_is_a_quantity_and_even_codes_are_not(seed):
    rng = np.random.default_rng(seed)
    assert is_continuous(np.round(rng.normal(38, 1.9, 700)).astype(int))
    assert not is_continuous(rng.integers(10, 22, 700))


@pytest.mark.parametrize("has_json", [False, True])
@pytest.mark.parametrize("has_numbers", [False, True])
def test_the_extra_header_rows_of_a_survey_are_left_out(has_json, has_numbers):
    answers = [
        f"{20 + i if has_numbers else 'ab'[i % 2]},{['Agree', 'Disagree'][i % 3 == 0]},{'xy'[i % 2]}" for i in range(40)
    ]
    marks = [",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(3))] * has_json
    Path("t.csv").write_text("\n".join(["Q1,Q2,Q3", "How old are you?,Do you agree?,Which one?", *marks, *answers]))
    table = read_table("t.csv", "Q3")
    assert (table.classes, len(table.codes), "Skipped" in table.notices[0]) == (["x", "y"], 40, True)
