"""Applies a map from `geomml export`. `exported` is what np.load gives, and `table[name]` is a column."""

import re
import unicodedata
import warnings
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from hashlib import blake2b
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np


def transform(exported: Any, table: Any) -> np.ndarray:
    e = dict(exported)
    table = _with_absent_columns(table, e["optional"].tolist())
    parts, missing, values = [], [], []
    if len(e["numeric"]):
        X = np.column_stack(_numeric_columns(table, e["numeric"].tolist()))
        known = (e["low"] <= X) & (e["high"] >= X) & ~np.isin(X, e["missing"])
        parts.append((np.where(known, X, e["fill"]) - e["mean"]) * e["unit"])
        missing += list(~known.T)
    for j, name in enumerate(e["categorical"]):
        own, is_hashed = e["spelling_column"] == j, name in e["hashed"]
        key = partial(category_key, keep_case=bool(e["keep_case"]), is_hashed=is_hashed)
        spellings = e["spellings"][own].tolist()
        codes = dict(zip(spellings if is_hashed else map(key, spellings), e["spelling_code"][own], strict=True))
        shares = e["shares"][e["category_column"] == j]
        found = np.array([-1 if _is_missing(value) else codes.get(key(value), -2) for value in _column(table, name)])
        hits = (found[:, None] == np.arange(len(shares))) & (shares > 0)
        parts.append(np.where(hits.any(axis=1, keepdims=True), hits, shares))
        missing.append(found == -1)
        values.append(found)
    cells = {
        name: [_cell(value, e["gap_marks"]) for value in _column(table, name)] for name in [*e["dates"], *e["text"]]
    }
    dates = [
        np.array([_seconds(text, form, zone) for text in cells[name]])
        for name, form, zone in zip(e["dates"], e["date_form"], e["date_zone"].tolist(), strict=True)
    ]
    missing += [*map(np.isnan, dates), *(np.array([not text for text in cells[name]]) for name in e["text"])]
    parts += [missing[j][:, None] for j in e.get("gap_column", ())]
    if dates:
        t, period = np.array(dates).T[:, e["date_column"]], e["date_period"]
        turns = np.where(period > 86_400, t // 86_400 * 86_400, t) / np.maximum(period, 1)
        x = np.where(period > 0, np.sin(2 * np.pi * turns + e["date_phase"]), np.clip(t, e["date_low"], e["date_high"]))
        parts.append(np.nan_to_num((x - e["date_mean"]) * e["date_unit"]))
    if "projection_weights" in e:
        angles = np.radians(np.where(known, X, np.nan).T[e["projection_places"]]) if len(e["numeric"]) else ()
        inputs = [x for a, b in angles for x in (np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a))]
        others = [*(np.where(codes >= 0, codes, np.nan) for codes in values), *dates]
        x = np.column_stack([*inputs, *(others[j - len(e["numeric"])] for j in e["projection_columns"])])
        y = np.nan_to_num(x) @ e["projection_weights"] - e["projection_offset"]
        parts.append(~(np.isnan(x) @ (e["projection_weights"] != 0)) * y / (1 + e["projection_squash"] * np.abs(y)))
    for j, column in enumerate([*values, *dates], len(e["numeric"])):
        for name, unit in {f"{j}": 86_400 if j >= len(e["numeric"]) + len(values) else 1, f"{j}_exact": 1}.items():
            if f"keys_{name}" in e:
                rows = {key: row for row, key in enumerate(e[f"keys_{name}"].tolist())}
                parts.append(e[f"table_{name}"][[rows.get(value, -1) for value in (column // unit).tolist()]])
    parts += [_text_outputs(e, j, cells[name]) for j, name in enumerate(e["text"], len(missing) - len(e["text"]))]
    Z = np.hstack(parts)
    for second in ("", "_2")[: 1 + ("knots_2" in e)]:
        Z = Z @ e[f"before_ranks{second}"].T if f"before_ranks{second}" in e else Z
        for j, (knots, ranks) in enumerate(zip(e[f"knots{second}"], e[f"ranks{second}"], strict=True)):
            Z[:, j] = np.interp(Z[:, j], knots, ranks)
    Z = _tree_outputs(e, Z) if "tree_unit" in e else Z
    Z = Z @ e["components"].T if "components" in e else Z
    return Z / np.maximum(np.linalg.norm(Z, axis=1, keepdims=True), 1e-300) if e["unit_length"] else Z


def _tree_outputs(e: dict[str, np.ndarray], Z: np.ndarray) -> np.ndarray:
    """The trends, what each column contributes to them, and Z. A split moves the rows above it to a new leaf."""
    values, contributions = np.array(Z.T, np.float32, order="C"), np.array((Z @ e["tree_slopes"]).T, order="C")
    parts = (e[f"tree_{name}"] for name in ("leaves", "columns", "thresholds", "outputs", "credits"))
    for tree in zip(*parts, strict=True):
        leaves = np.zeros(len(Z), np.int8)
        for new_leaf, (leaf, column, threshold, output, credits) in enumerate(zip(*tree, strict=True), 1):
            (rows,) = (leaves == leaf).nonzero()
            moves = values[column, rows] > threshold
            contributions[output, rows] += e["tree_unit"] * np.where(moves, credits[1], credits[0])
            leaves[rows[moves]] = new_leaf
    trends = e["tree_bases"] + contributions.reshape(len(e["tree_bases"]), -1, len(Z)).sum(axis=1).T
    return np.hstack([trends, contributions.T, Z])


def _text_outputs(e: dict[str, np.ndarray], j: int, texts: list[str]) -> np.ndarray:
    positions = {key: position for position, key in enumerate(e[f"terms_{j}"].tolist())}
    rarity, rows = e[f"rarity_{j}"], []
    texts = texts if f"table_{j}" in e else [re.sub(r"(?<=\w)[-/_.](?=\w)", "", text) for text in texts]
    for terms in (_terms(text[: e[f"characters_{j}"]]) for text in texts):
        if f"table_{j}" in e:
            found = [positions[key] for key in map(_hashed, terms) if key in positions]
            rows.append(rarity[found] @ e[f"table_{j}"][found] / (np.linalg.norm(rarity[found]) or 1))
        else:
            sums = np.zeros(e[f"sketch_{j}"])
            for term in terms:
                key = zlib.crc32(term.encode(errors="replace"))
                weight = rarity[positions[hashed]] if (hashed := _hashed(term)) in positions else rarity.max(initial=1)
                sums[key // 2 % len(sums)] += weight * (key % 2 * 2 - 1)
            rows.append(sums / (np.linalg.norm(sums) or 1))
    return np.array(rows)


def _hashed(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(errors="replace"), digest_size=8).digest(), "little")


def _terms(text: str) -> set[str]:
    plain = unicodedata.normalize("NFKC", text).casefold()
    words = [word.strip(".,;:!?\"'()[]{}。、“”‘’«»") or word for word in plain.split()]
    padded = [f" {word} " for word in words]
    terms = {
        each[start : start + size] for each in padded for size in (2, 3, 4) for start in range(len(each) - size + 1)
    }
    terms |= {each[:100] for each in [*padded, *(f" {first} {second} " for first, second in pairwise(words))]}
    terms |= {character for word in words for character in word if character >= "\u2e80"}
    return terms | {"\t" + " ".join(words)[:100]} if words else terms


def _seconds(text: str, form: str, zone: str) -> float:
    """Read the local time from ISO 8601 or the training dates' form. Other text raises ValueError: parse it first."""
    if not text:
        return np.nan
    if form in ("serial days", "seconds", "milliseconds") and re.fullmatch(r"[\d.]+", text):
        return round(
            {"serial days": (float(text) - 25_569) * 86_400, "seconds": float(text)}.get(form, float(text) / 1000), 3
        )
    if form.endswith("first") and (found := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(.*)", text)):
        month, day = found.group(2, 1) if form == "day first" else found.group(1, 2)
        text = f"{found[3]}-{month:0>2}-{day:0>2}{found[4]}"
    text = re.sub(r"(^| )(\d:)", r"\g<1>0\2", re.sub(r"^(\d{4}-\d\d)$", r"\1-01", re.sub(r"^(\d{8})\.0$", r"\1", text)))
    moment = datetime.fromisoformat("1970-01-01 " * (text[2:3] == ":") + text)
    if moment.tzinfo and zone and (zone[0].isalpha() or not moment.utcoffset()):
        moment = moment.astimezone(
            ZoneInfo(zone) if zone[0].isalpha() else datetime.fromisoformat(f"2000-01-01T00{zone}").tzinfo
        )
    return moment.replace(tzinfo=UTC).timestamp()


def _cell(value: Any, missing_marks: np.ndarray) -> str:
    if isinstance(value, list | tuple | set | np.ndarray) or hasattr(value, "to_list"):  # a list of tags
        value = "; ".join(sorted(tag for tag in value if isinstance(tag, str)))
    text = "" if _is_missing(value) else _tidy(getattr(value, "start_time", value))
    return "" if text.lower() in missing_marks else text


def _with_absent_columns(table: Any, optional: list[str]) -> Any:
    """A column that the table may lack, and does, is missing in every row."""
    names = list(getattr(table, "column_names", getattr(table, "columns", table))) if optional else []
    if not (absent := set(optional) - set(map(_tidy, names))):
        return table
    warnings.warn(f"The table lacks {sorted(absent)}, so every row has a missing value there.", stacklevel=3)
    return {name: table[name] for name in names} | {name: [None] * len(table[names[0]]) for name in absent}


def _column(table: Any, name: str) -> Any:
    names = getattr(table, "column_names", getattr(table, "columns", table))
    with suppress(Exception):  # each library has its own error for a name that it lacks
        return _plain(table[str(name)])
    return _plain({_tidy(each): table[each] for each in names if _tidy(each) == name}[name])


def _plain(column: Any) -> Any:
    """Arrow's cells are objects of its own, in which a null would not be seen as missing."""
    return column.to_pylist() if hasattr(column, "to_pylist") else column


def _numeric_columns(table: Any, names: list[str]) -> list[np.ndarray]:
    """A name such as e[0] stands for an entry of the column of vectors e, unless a column has that very name."""
    columns, vectors = [], {}
    for name in names:
        try:
            columns.append(_numbers(_column(table, name)))
        except KeyError:
            stem, _, entry = name.rpartition("[")
            if stem not in vectors:
                vectors[stem] = _numbers(_column(table, stem or name))
            columns.append(vectors[stem] if vectors[stem].ndim == 1 else vectors[stem][:, int(entry[:-1])])
    return columns


def _numbers(column: Any) -> np.ndarray:
    """Durations become seconds."""
    try:
        array = np.asarray(column)
        if array.dtype.hasobject and any(hasattr(each, "total_seconds") for each in array):
            return np.array([np.nan if _is_missing(each) else each.total_seconds() for each in array])
        return array / np.timedelta64(1, "s") if array.dtype.kind == "m" else array.astype(float)
    except (TypeError, ValueError):  # vectors as objects, places as text, or missing values that are not NaN
        return np.array(np.broadcast_arrays(*(np.nan if _is_missing(each) else _entries(each) for each in column)))


def _entries(cell: Any) -> np.ndarray:
    pattern = r"(?i)(.*point)? ?[(\[]?([-+\d.]+\.\d+)[,; ]+([-+\d.]+)[)\]]?"
    place = re.fullmatch(pattern, cell) if isinstance(cell, str) else None
    return np.asarray(place.group(3, 2) if place and place[1] else place.group(2, 3) if place else cell, float)


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in ("NoneType", "NAType", "NaTType") or (
        isinstance(value, float | np.generic) and bool(value != value)
    )


def _tidy(text: Any, form: Any = "NFC") -> str:
    return " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize(form, str(text))).split())


def category_key(text: Any, keep_case: bool, is_hashed: bool) -> str:
    """Spellings with one key are one category. An export holds only the hash of an id's key."""
    key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", _tidy(text, "NFKC"))
    key = key if keep_case else key.casefold()
    return f"{_hashed(key):x}" if is_hashed else key
