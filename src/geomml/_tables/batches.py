"""Convert a batch of cells to features, once the columns' roles are known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from geomml._files.cells import Batch, Column
from geomml._files.number_text import parse_bounds, parse_numbers
from geomml._files.options import TableError, quoted
from geomml._files.values import MISSING_NUMBER
from geomml._tables.features import UNSEEN, Features
from geomml._tables.inference.blocks import blocks
from geomml._tables.inference.dates import DAY_FIRST, MONTH_FIRST, form_shown, seconds_of
from geomml._tables.inference.labels import merge_spellings
from geomml._tables.inference.units import without_units
from geomml._tables.schemas import Coder, Schema

FEW_ROWS = 1000  # For fewer, Python finds the distinct texts in less time than it takes to load pyarrow.


def without_schema_units(schema: Schema, batch: Batch, positions: Mapping[str, int]) -> Batch:
    return without_units(batch, {positions[name]: unit for name, unit in schema.units.items() if name in positions})


def batch_features(
    schema: Schema,
    batch: Batch,
    positions: Mapping[str, int],
    decimals: Mapping[int, str],
    out: np.ndarray | None = None,
) -> Features:
    """The cells must be without units, and have passed `decimal_marks`. `out` receives the numeric columns."""
    numeric = batch_numbers(schema, batch, [positions[name] for name in schema.numeric], decimals, out)
    categorical = np.empty((len(batch), len(schema.categorical)), np.int32)
    for j, (name, coder) in enumerate(zip(schema.categorical, schema.coders, strict=True)):
        categorical[:, j] = category_codes(coder, batch.columns[positions[name]])
    cells = {name: batch.columns[positions[name]].as_text().to_list() for name in (*schema.dates, *schema.text)}
    return schema.with_dates_and_text(numeric, categorical, cells)


def batch_numbers(
    schema: Schema, batch: Batch, positions: Sequence[int], decimals: Mapping[int, str], out: np.ndarray | None = None
) -> np.ndarray:
    numeric = np.empty((len(batch), len(positions)), order="F") if out is None else out
    places, waiting = {position: j for j, position in enumerate(positions)}, []
    for j, position in enumerate(positions):
        if batch.columns[position].text is None and not schema.missing:
            numeric[:, j] = batch.columns[position].numbers
        else:
            waiting.append(position)
    for block in blocks(batch, waiting, schema.missing or ()):
        for row, position in enumerate(block.positions):
            own = (block.comma if decimals[position] == "," else block.point)[row]
            if block.text is not None and len(strays := np.flatnonzero(block.present[row] & np.isnan(own))):
                own[strays] = parse_bounds(block.text.gather(row * len(batch) + strays), decimals[position])
            numeric[:, places[position]] = own
    return numeric


def category_codes(coder: Coder, column: Column) -> np.ndarray:
    """Look each distinct text up once."""
    if len(text := column.as_text()) < FEW_ROWS:
        codes = {cell: coder.code(cell or "") for cell in set(text.to_list())}
        return np.array(list(map(codes.__getitem__, text.to_list())), np.int32)
    encoded = text.to_arrow().dictionary_encode(null_encoding="encode")
    return np.array([coder.code(cell or "") for cell in encoded.dictionary.to_pylist()], np.int32)[
        encoded.indices.to_numpy()
    ]


def with_new_categories(schema: Schema, batch: Batch, positions: Mapping[str, int]) -> Schema:
    """Return the schema with a code for each category in the batch that had none."""
    added = {}
    for name, coder in zip(schema.categorical, schema.coders, strict=True):
        counts = batch.columns[positions[name]].as_text().drop_nulls().alias("text").value_counts().rows()
        if new := {text: count for text, count in counts if coder.code(text) == UNSEEN}:
            merged = merge_spellings(new, set(), schema.keep_case).values()
            added[name] = [*schema.added.get(name, ()), *(each.most_common(1)[0][0] for each in merged)]
    return replace(schema, added=schema.added | added) if added else schema


def time_order(text: pl.Series, name: str) -> np.ndarray:
    """Each row's rank in time, from 0. Rows of one instant share it. Raises if the order is in any doubt."""
    text = text.str.strip_chars().fill_null("")
    if n_missing := text.str.to_lowercase().is_in(list(MISSING_NUMBER)).sum():
        raise TableError(f"{n_missing:,} rows have no value in the time column {quoted(name)}. Fill them in.")
    orders = [np.unique(reading, return_inverse=True)[1] for reading in _readings(text)]
    if not orders:
        raise TableError(
            f"The time column {quoted(name)} must hold numbers, or dates of one form such as 2024-01-31. "
            f"It starts with {quoted(text[0])}."
        )
    if any((order != orders[0]).any() for order in orders):
        raise TableError(
            f"Nothing in the time column {quoted(name)} shows whether the day or the month comes first, as in "
            f"{quoted(text[0])}. Write its dates as 2024-01-31."
        )
    return orders[0]


def _readings(text: pl.Series) -> list[np.ndarray]:
    """Each way in which every cell can be read."""
    if not (whole := text.cast(pl.Int64, strict=False)).has_nulls():
        return [whole.to_numpy()]
    if numbers := [each for each in parse_numbers(text).values() if not np.isnan(each).any()]:
        return numbers[:1]
    shown = form_shown(cells := text.to_list())
    readings = (seconds_of(cells, form) for form in ([shown] if shown else [DAY_FIRST, MONTH_FIRST]))
    return [seconds for seconds in readings if not np.isnan(seconds).any()]
