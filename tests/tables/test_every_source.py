"""Seeded random tables in every format and frame library: a model fitted on any one reads all the others alike."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest

import geomml
from geomml import MetricClassifier
from geomml._columns.encoder import STEPS_WITHOUT_LABELS, fit_encoder
from geomml._columns.step import TrainingRows
from geomml._tables import records as shortcut
from geomml._tables.new_rows import NewRows
from tests.tables.sources import every_source

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40")) // 20
pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore:Filled in")]


def random_columns(seed):
    rng = random.Random(seed)
    n_rows = rng.randint(40, 70)
    kinds = [i % 3 for i in range(n_rows)]
    names = rng.choice([["ash", "elm", "oak"], [0, 1, 2], [2**62, 2**62 + 1, 7], [True, False, True], ["+", "-", "0"]])
    regions, length = rng.choice([["NA", "EU", "AS"], ["NA", "none", "a,b", "é"]]), rng.randint(2, 5)

    def gappy(make):
        return [None if row and rng.random() < 0.1 else make(kind) for row, kind in enumerate(kinds)]

    columns = {
        "id": [10**18 + number for number in rng.sample(range(200), n_rows)],
        "size": [None, *gappy(lambda kind: round(rng.gauss(kind, 1), rng.choice([2, 3, 9])))[1:]],
        "eighths": [rng.randint(9, 70) / 8 for _ in kinds],
        "count": gappy(lambda kind: rng.randint(0, 9) + kind),
        "flag": [rng.random() < 0.3 + 0.2 * kind for kind in kinds],
        "maybe": gappy(lambda _: rng.random() < 0.5),
        "region": gappy(lambda _: rng.choice(regions)),
        "branch": gappy(lambda _: 9 * 10**18 + rng.randint(1, 3)),
        "place": [None, *gappy(lambda kind: [round(rng.gauss(kind, 1), 6) for _ in range(length)])[1:]],
        "kind": [names[kind] for kind in kinds],
    }
    return {name: columns[name] for name in rng.sample(list(columns), len(columns))}


def expected_numbers(columns, names):
    def value(name, row):
        stem, _, index = name.partition("[")
        cell = columns[stem][row]
        return np.nan if cell is None else cell[int(index[:-1])] if index else cell

    return np.array([[value(name, row) for name in names] for row in range(len(columns["kind"]))], dtype=float)


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.slow
def test_a_model_fitted_on_any_source_predicts_the_same_from_all(seed, monkeypatch):
    monkeypatch.setattr(shortcut, "MOST_RECORDS", 200 * (seed % 2))
    columns = random_columns(seed)
    sources, first = every_source(columns, "t"), None
    for number, (name, source) in enumerate(sources.items()):
        table = geomml.read_table(source, "kind")
        schema = table.schema
        assert (sorted(schema.categorical), schema.identifier) == (["branch", "region"], "id"), name
        assert "NA" in schema.categorical["region"], name
        assert table.ids.to_list() == list(map(str, columns["id"])), name
        assert schema.typed_labels(table.classes)[table.codes].tolist() == columns["kind"], name
        np.testing.assert_array_equal(table.features.numeric, expected_numbers(columns, schema.numeric), name)
        assert len(schema.numeric) == 5 + len(next(filter(None, columns["place"]))), name
        # Equal schemas read alike, so each model needs only some of the sources.
        first = first or schema
        assert (schema.numeric, schema.categorical) == (first.numeric, first.categorical), name
        model = MetricClassifier("gmml", rule="plain", n_neighbors=3).fit(replace(table, announced=True))
        for other in list(sources)[number % 4 :: 4] if number else sources:
            np.testing.assert_array_equal(model.transform(sources[other]), model.transform(source), f"{name}, {other}")
        np.testing.assert_array_equal(model.predict(sources["records"]), model.predict(source), name)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_the_shortcut_for_records_gives_what_the_usual_route_gives(seed, monkeypatch):
    rng, sources = random.Random(seed), every_source(random_columns(seed), "t")
    table = geomml.read_table(sources["records"], "kind", missing=[-7, "gone"])
    encoder = fit_encoder(TrainingRows(table.features, table.schema), STEPS_WITHOUT_LABELS)[0]
    odd = [None, np.nan, " 2.5 ", "1.125", "?", "", True, np.float32(0.5), np.int8(3), -7, "-7", "gone", "1e3", "5%"]
    rows = [row | {rng.choice(["size", "count", "region"]): rng.choice(odd)} for row in sources["records"]]
    plain = [row for row in rows if shortcut.plain_features([row], table.schema) is not None]
    assert len(rows) / 2 < len(plain) < len(rows)

    def read(row):
        new = NewRows(row, table.schema)
        return encoder(next(new.features())).tolist(), len(new.notices())

    inputs = [*plain[:25], *(sources[name][:9] for name in sources if name.startswith(("pandas", "polars")))]
    quick = list(map(read, inputs))
    monkeypatch.setattr(shortcut, "MOST_RECORDS", 0)
    assert list(map(read, inputs)) == quick
