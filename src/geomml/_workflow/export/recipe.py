"""Applies a map from `geomml export`. `exported` is what np.load gives, and `table[name]` is a column."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np


def transform(exported: Any, table: Any) -> np.ndarray:
    e, parts = dict(exported), []
    if len(e["numeric"]):
        X = np.column_stack(_numeric_columns(table, e["numeric"].tolist()))
        known = (e["low"] <= X) & (e["high"] >= X) & ~np.isin(X, e["missing"])
        parts.append((np.where(known, X, e["fill"]) - e["mean"]) * e["unit"])
    for j, name in enumerate(e["categorical"]):
        own, key = e["spelling_column"] == j, _key if e["keep_case"] else lambda text: _key(text).casefold()
        codes = dict(zip(map(key, e["spellings"][own]), e["spelling_code"][own], strict=True))
        shares = e["shares"][e["category_column"] == j]
        found = np.array([-1 if _is_gap(value) else codes.get(key(value), -1) for value in _column(table, name)])
        parts.append(np.where(found[:, None] >= 0, found[:, None] == np.arange(len(shares)), shares))
    Z = np.hstack(parts) @ e["before_ranks"].T if "before_ranks" in e else np.hstack(parts)
    for j, (knots, ranks) in enumerate(zip(e["knots"], e["ranks"], strict=True)):
        Z[:, j] = np.interp(Z[:, j], knots, ranks)
    Z = Z @ e["components"].T if "components" in e else Z
    return Z / np.maximum(np.linalg.norm(Z, axis=1, keepdims=True), 1e-300) if e["unit_length"] else Z


def _column(table: Any, name: str) -> Any:
    with suppress(Exception):  # each library has its own error for a name that it lacks
        return table[str(name)]
    return {_tidy(each): table[each] for each in getattr(table, "columns", table) if _tidy(each) == name}[name]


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
    try:
        return np.asarray(column, float)
    except (TypeError, ValueError):  # vectors as objects, or gaps that are not NaN
        return np.array(np.broadcast_arrays(*(np.nan if _is_gap(each) else np.asarray(each, float) for each in column)))


def _is_gap(value: Any) -> bool:
    return type(value).__name__ in ("NoneType", "NAType") or (isinstance(value, float | np.floating) and value != value)


def _tidy(text: Any, form: Any = "NFC") -> str:
    return " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize(form, str(text))).split())


def _key(text: Any) -> str:
    """Spellings with one key are one category."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", _tidy(text, "NFKC"))
