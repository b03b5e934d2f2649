"""A column of vectors, such as embeddings, becomes a column for each entry: e[0], e[1] and so on."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from geomml._files.cells import NO_VECTOR, NOT_A_VECTOR, Batch, Column, RawTable, Vectors, check_width, column_names
from geomml._files.number_text import matches
from geomml._files.options import TableError, counted, quoted
from geomml._files.values import ENTRY, FREE_TEXT, MISSING_NUMBER, NESTED, TEXT, VECTOR

# As Python, JSON, NumPy, PyTorch and PostgreSQL write them. (1,5) without a space is an accountant's minus.
_OPENING = r"^\s*(?:(?:array|tensor)\()?(?:[\[{]|\([^()]*,\s|\(np\.)"
_DEGREES = r"([-+]?\d+(?:\.\d*)?)"
_PLACE = rf"(?i)^\s*(?:srid=\d+;)?(?:point\s*)?[(\[]?\s*{_DEGREES}\s*[,; ]\s*{_DEGREES}\s*[)\]]?\s*$"
_LIKELY_PLACE = r"(?i)^\s*(?:srid=\d+;)?point\s*\(|^\s*[-+]?\d{1,3}\.\d+\s*[,; ]\s*[-+]?\d{1,3}\.\d+\s*$"
_PLACE_NAME = re.compile("(?i)location|coord|geo|place|gps|lat.*l(on|ng)")
_NOISE = r"^(?:array|tensor)|np\.\w+|dtype=[\w.]+"
_ENTRY = r"[^\s,;\[\](){}]+"


def find_vectors(table: RawTable, passed_over: Collection[int] = ()) -> dict[int, int]:
    """The length of each column that starts with vectors of one length. Other columns of lists are declared nested."""
    kinds = {i: table.declared.get(i) for i in range(len(table.names)) if i not in passed_over}
    chosen = {i for i in kinds if table.names[i] in table.places}
    waiting = {i for i in (kinds if table.may_hold_vectors else chosen) if kinds[i] in (None, TEXT, VECTOR)}
    lengths, lists = {}, [i for i, kind in table.declared.items() if kind == VECTOR]
    for batch in table.batches(set()) if waiting or lists else ():
        # A column of lists that has come as text holds tags, which have been joined.
        tags = {i: FREE_TEXT for i in lists if batch.columns[i].text is not None}
        table.declared, waiting = table.declared | tags, waiting - tags.keys()
        for position in {*_opening_with_vectors(batch, waiting), *(chosen & waiting)}:
            if _holds_places(batch.columns[position], table.names[position], position in chosen):
                lengths[position] = 2
                table.places.add(table.names[position])
                waiting.remove(position)
                continue
            found = _vectors_of(batch.columns[position]).lengths
            found = found[found != NO_VECTOR]
            if not len(found) or _bins(batch.columns[position]):
                continue
            waiting.remove(position)
            if found.min() == found.max() > 0:
                lengths[position] = int(found[0])
            elif kinds[position] == VECTOR or (found > 1).mean() > 0.8 or "..." in batch.columns[position].cell(0):
                table.declared[position] = NESTED
                table.notice(f"The vectors in {quoted(table.names[position])} are not all numbers of one length.")
        if not (waiting := {i for i in waiting if kinds[i] == VECTOR}):
            break
    return dict(sorted(lengths.items()))


def _opening_with_vectors(batch: Batch, positions: set[int]) -> list[int]:
    typed = [i for i in positions if batch.columns[i].vectors is not None]
    texts = {i: text for i in positions if (text := batch.columns[i].text) is not None}
    if not texts:
        return typed
    opens = matches(pl.concat(texts.values()), f"{_OPENING}|{_LIKELY_PLACE}").reshape(len(texts), -1).any(axis=1)
    return typed + [i for i, is_open in zip(texts, np.asarray(opens), strict=True) if is_open]


def _holds_places(column: Column, name: str, is_chosen: bool) -> bool:
    """Whether most cells are places. Unless the column's name suggests so, they must be plainly written."""
    text = column.as_text()
    text = text.filter(~text.str.to_lowercase().is_in(MISSING_NUMBER))
    is_place = matches(text, _PLACE) & ~matches(text, r"^\s*[-+]?\d+,\d+\s*$")  # That is a decimal comma.
    if not is_chosen:
        # Square brackets may hold any vector, or GeoJSON, which has the longitude first.
        is_plain = matches(text, _LIKELY_PLACE) & matches(text, r"(?i)point|\.\d\d")
        is_place &= ~matches(text, r"\[") if _PLACE_NAME.search(name) else is_plain
    return is_place.sum() > 0.8 * len(text) and not _bins(column)


def _place_entries(text: pl.Series) -> list[Column]:
    """Return the latitudes and longitudes, with NaN for any other cell. A POINT has its longitude first."""
    pair = np.array([text.str.extract(_PLACE, group).cast(pl.Float64).to_numpy() for group in (1, 2)])
    return list(map(Column, np.where(matches(text, "(?i)point"), pair[::-1], pair)))


def _bins(column: Column) -> bool:
    """Whether the text names ranges, such as (0, 10] or [20-30), or tags such as [1], which are categories."""
    text = column.text
    if text is None:
        return False
    most = text.str.count_matches(_ENTRY).fill_null(0).to_numpy().max()
    return bool(most < 2 or (most == 2 and matches(text, r"^\(.*\]$|^\[.*\)$").any()))


def with_entries(table: RawTable, lengths: Mapping[int, int]) -> RawTable:
    """The table with the columns at these positions spread out."""
    if not lengths:
        return table
    check_width(len(table.names) + sum(lengths.values()) - len(lengths), table.name)
    header: list[str] = []
    declared: dict[int, str] = {}
    starts = []
    for position, name in enumerate(table.names):
        starts.append(len(header))
        header += [f"{name}[{i}]" for i in range(lengths[position])] if position in lengths else [name]
        if kind := ENTRY if position in lengths else table.declared.get(position):
            declared |= dict.fromkeys(range(starts[-1], len(header)), kind)

    def batches(as_text: set[int]) -> Iterator[Batch]:
        for batch in table.batches({i for i, start in enumerate(starts) if start in as_text} | set(lengths)):
            columns: list[Column] = []
            for i, column in enumerate(batch.columns):
                text = column.text if lengths.get(i) == 2 else None
                if text is not None and (table.names[i] in table.places or matches(text, _LIKELY_PLACE).any()):
                    columns += _place_entries(text)
                else:
                    columns += _entries(batch, i, lengths[i], table.names[i]) if i in lengths else [column]
            yield replace(batch, columns=columns)

    unnamed = {starts[i] for i in table.unnamed if i not in lengths}
    return replace(
        table, names=column_names(header, table.name)[0], batches=batches, declared=declared, unnamed=unnamed
    )


def _entries(batch: Batch, position: int, length: int, name: str) -> list[Column]:
    vectors = _vectors_of(batch.columns[position])
    whole = vectors.lengths == length
    if len(odd := np.flatnonzero(~whole & (vectors.lengths != NO_VECTOR))):
        size = vectors.lengths[odd[0]]
        found = "no vector of numbers" if size == NOT_A_VECTOR else f"a vector of {counted(size, 'number')}"
        raise TableError(
            f"Row {batch.rows[odd[0]]:,} of {batch.file} has {found} in column {quoted(name)}, whose vectors have "
            f"length {length:,}. Mend it, or leave the column out."
        )
    entries = np.full((length, len(batch)), np.nan)
    entries[:, whole] = vectors.entries.reshape(-1, length).T
    return list(map(Column, entries))


def _vectors_of(column: Column) -> Vectors:
    if column.vectors is not None:
        return column.vectors
    text = column.as_text().str.strip_chars().fill_null("")
    words = text.str.replace_all(_NOISE, "").str.extract_all(_ENTRY)
    counts = words.list.len().to_numpy().astype(np.int64)
    owners = np.repeat(np.arange(len(text)), counts)
    flat = words.filter(counts > 0).explode() if counts.any() else pl.Series(dtype=pl.String)
    entries = flat.cast(pl.Float64, strict=False)
    # The ... with which NumPy shortens a long vector is no missing value.
    strays = (entries.is_null() & ~flat.str.to_lowercase().is_in(["none", "null", "na"])).to_numpy()
    sound = matches(text, _OPENING) & matches(text, r"[\])}]$") & (np.bincount(owners, strays, len(text)) == 0)
    missing = text.str.to_lowercase().is_in([*MISSING_NUMBER, "[]"]).to_numpy()
    lengths = np.where(missing, NO_VECTOR, np.where(sound, counts, NOT_A_VECTOR))
    return Vectors(entries.to_numpy()[(lengths > 0)[owners]], lengths)
