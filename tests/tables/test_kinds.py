"""Dates, durations, units, codes and text: what each is taken for, and the value that it gets."""

import datetime as dt
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import geomml
from geomml import read_table
from geomml._tables.inference.dates import seconds_of
from geomml._tables.inference.units import duration_seconds

pytestmark = pytest.mark.usefixtures("folder")
N = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"a": RNG.normal(size=N).round(2), "y": ["p", "q"] * (N // 2)})
AMOUNTS = RNG.integers(1000, 900_000, N) / 100
MOMENTS = pd.Timestamp("1995-01-01") + pd.to_timedelta(RNG.integers(0, 15_000_000, N), "min")


def read(column, name="c", sep=",", **options):
    BASE.assign(**{name: column}).to_csv("t.csv", index=False, sep=sep)
    return read_table("t.csv", "y", **options)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S-05:30",
        "%Y-%m-%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y",
        "%d-%b-%Y",
        "%A, %B %d, %Y",
        "%b-%Y",
        "%Y-%m",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S UTC %Y",
        "[%d/%b/%Y:%H:%M:%S -05:30]",
        "%m.%d.%Y",
        "%Y年%m月%d日",
    ],
)
@pytest.mark.parametrize("sep", [",", "\t"])
def test_dates_are_read_as_python_reads_them(form, sep):
    texts = [moment.strftime(form) for moment in MOMENTS]
    parsed = (dt.datetime.strptime(text, form.replace("-05:30", "%z")) for text in texts)
    expected = [each.replace(tzinfo=dt.UTC).timestamp() for each in parsed]
    table = read(texts, sep=sep)
    assert (table.features.dates[0].tolist(), table.notices) == (expected, [])


@pytest.mark.parametrize("unit", ["serial", "yyyymmdd", "s", "ms"])
def test_dates_as_numbers(unit):
    seconds = (MOMENTS.normalize() - pd.Timestamp(0)).total_seconds().astype(int)
    numbers = {"serial": seconds // 86_400 + 25_569, "yyyymmdd": MOMENTS.strftime("%Y%m%d"), "s": seconds}
    for table in (read(column := numbers.get(unit, seconds * 1000), "sale date"), read(column, date="c")):
        assert table.features.dates[0].tolist() == seconds.tolist()


def test_a_date_that_could_be_two_is_never_guessed():
    texts = [f"{1 + i % 12:02}/{1 + i // 12:02}/2024" for i in range(N)]
    table = read(texts)
    assert (table.schema.set_aside, "day or the month" in table.notices[0]) == ({"c": "date"}, True)
    with pytest.raises(ValueError, match="day or the month"):
        read(texts, date="c")
    # A date that has only one reading gets it, and changes no other date's.
    assert seconds_of(["02/01/1970", "13/01/1970"], "month first").tolist() == [31 * 86_400, 12 * 86_400]
    assert np.isnan(seconds_of(["2023-02-30", "soon", None, "99/99/99"], "day first")).all()


def test_dates_at_the_ends():
    days = pa.array([2**31 - 1, *range(N - 1)], pa.date32())
    moments = pa.array([2**63 - 1, *range(N - 1)], pa.timestamp("us"))
    pq.write_table(pa.table(BASE).append_column("d", days).append_column("m", moments), "t.parquet")
    spark = pa.array([dt.datetime(9999, 12, 31), *MOMENTS[1:]], pa.timestamp("us"))
    pq.write_table(pa.table(BASE).append_column("d", spark), "s.parquet", use_deprecated_int96_timestamps=True)
    for column in (*read_table("t.parquet", "y").features.dates, *read_table("s.parquet", "y").features.dates):
        assert column[0] // 86_400 == (dt.date(9999, 12, 31) - dt.date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0 days 01:02:03", 3723), ("-1 days +23:59:00", -60), ("1 day, 0:00:01.5", 86_401.5), ("PT1H30M", 5400),
     ("P2D", 172_800), ("1h 30m", 5400), ("45 mins", 2700), ("36:10:00", 130_200), ("P1M", None), ("soon", None)],
)  # fmt: skip
def test_durations(text, seconds):
    assert np.isnan(duration_seconds(text)) if seconds is None else duration_seconds(text) == seconds


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: f"{x} bhp",
        lambda x: f"{x}m²",
        lambda x: f"US${x:,.2f}",
        lambda x: f"{x:.2f} EUR".replace(".", ","),
        lambda x: f"Rs. {x:,}",
        lambda x: f"{x} km/h",
        lambda x: str(pd.Timedelta(milliseconds=round(1000 * x))),
    ],
)
@pytest.mark.parametrize("sep", [";", "\t"])
def test_numbers_with_one_unit(spell, sep):
    table = read(list(map(spell, AMOUNTS)), sep=sep)
    np.testing.assert_allclose(table.features.numeric[:, 1], AMOUNTS)
    assert "'c' was read as" in table.notices[0]


def test_new_rows_keep_to_the_unit():
    model = geomml.compare(read([f"{x} m" for x in AMOUNTS]), methods="euclidean", baselines=False).fit_model()
    np.testing.assert_array_equal(model.transform({"a": 0, "c": "74 m"}), model.transform({"a": 0, "c": 74}))
    with pytest.raises(ValueError, match="no number in the numeric column 'c'"):
        model.predict({"a": 0, "c": "74 km"})


def test_accountants_amounts():
    for sign in ("$", "US$"):
        column = [f"{sign}-", f"({sign}5.50)", f"{sign}1,200.25", f"{sign}7", f"{sign}8"] * 24
        assert read(column).features.numeric[:4, 1].tolist() == [0, -5.5, 1200.25, 7]


@pytest.mark.parametrize(
    ("column", "role", "notice"),
    [
        ([f"{i % 30} {'kg' if i % 4 else 'lb'}" for i in range(N)], "categorical", "mixes units"),
        ([f"{i % 30}{'k' * (i % 7 > 0)}" for i in range(N)], "categorical", "mixes"),
        ([f"{10 + i % 7}{'%' * (i % 2)}" for i in range(N)], "numeric", "% sign"),
        ([f"{'$€'[i % 2]}{i}.5" for i in range(N)], "numeric", "mixes currencies"),
        ([f"{997 * (i % 20):05}" for i in range(N)], "categorical", "leading zeros"),
        (["10²", "10³", "10⁴"] * 40, "categorical", None),
        ([f"B{i % 9}" for i in range(N)], "categorical", None),
        ([f"C{i:05}" for i in range(N)], "set_aside", None),
        ([str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(N)], "set_aside", None),
        ([f"{'AB' if i % 3 else 'XK'}-{i:04}" for i in range(N)], "text", None),
        ([f"red chair {i}" for i in range(N)], "text", None),
    ],
)
def test_what_a_column_is_taken_for(column, role, notice):
    about = read(column).describe()
    assert "c" in about[role]
    assert notice in " ".join(about["notices"]) if notice else about["notices"] == []


def test_text_that_names_the_rows_still_does():
    about = read([f"red chair {i}" for i in range(N)]).describe()
    assert (about["identifier"], about["text"]) == ("c", ["c"])
    assert read([f"Ann Lee{i}" for i in range(N)], "name").describe()["set_aside"] == ["name"]


def test_file_names_that_give_the_label_away_get_a_warning():
    table = read([f"{kind}_{i}.jpg" for i, kind in enumerate(BASE["y"])])
    assert any("'c' alone gives the label away" in each for each in geomml.compare(table, methods="euclidean").warnings)


@pytest.mark.parametrize("seed", range(5))
def test_counts_with_a_thin_tail_are_values_and_class_numbers_are_not(seed):
    rng = np.random.default_rng(seed)
    labels = {
        "regression": [rng.poisson(3, 800), rng.geometric(0.4, 800) - 1],
        "classes": [
            rng.integers(10, size=800),
            np.append(rng.integers(7, size=799), 9),
            rng.permutation(9)[rng.poisson(1.2, 800)] + 2,
        ],
    }
    for task, kinds in labels.items():
        for y in kinds:
            assert read_table(pd.DataFrame({"a": rng.normal(size=800), "y": y}), "y").schema.task == task


@pytest.mark.parametrize(
    ("mark", "count", "told"), [(-200, 20, True), (9999, 1, True), (0, 20, False), (95, 20, False)]
)
def test_a_mark_for_a_gap_in_the_label_is_named(mark, count, told):
    y = np.append([mark] * count, np.linspace(40, 90, N - count).round(1))
    assert any(f"is {mark} in" in each for each in read_table(BASE.assign(y=y), "y").notices) == told
