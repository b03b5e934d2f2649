"""Applies a map from `geomml export`. `exported` is what np.load gives, and `table[name]` is a column."""

from typing import Any

import numpy as np


def transform(exported: Any, table: Any) -> np.ndarray:
    e, parts = dict(exported), []
    if len(e["numeric"]):
        X = np.column_stack([np.asarray(table[name], float) for name in e["numeric"]])
        known = (e["low"] <= X) & (e["high"] >= X) & ~np.isin(X, e["missing"])
        parts.append((np.where(known, X, e["fill"]) - e["mean"]) * e["unit"])
    for j, name in enumerate(e["categorical"]):
        own = e["spelling_column"] == j
        codes = dict(zip(e["spellings"][own], e["spelling_code"][own], strict=True))
        shares = e["shares"][e["category_column"] == j]
        found = np.array([codes.get(str(value).strip(), -1) for value in table[name]])[:, None]
        parts.append(np.where(found >= 0, found == np.arange(len(shares)), shares))
    Z = np.hstack(parts) @ e["before_ranks"].T if "before_ranks" in e else np.hstack(parts)
    for j, (knots, ranks) in enumerate(zip(e["knots"], e["ranks"], strict=True)):
        Z[:, j] = np.interp(Z[:, j], knots, ranks)
    Z = Z @ e["components"].T if "components" in e else Z
    return Z / np.maximum(np.linalg.norm(Z, axis=1, keepdims=True), 1e-300) if e["unit_length"] else Z
