"""`geomml.link` and `geomml.dedupe`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from geomml._core.runtime.forking import needs_polars
from geomml._core.runtime.notices import warn
from geomml._files.frames import is_pandas
from geomml._files.options import UNLABELLED, ReadOptions, option
from geomml._jobs.linking.answers import read_answers
from geomml._jobs.linking.columns import paired_columns
from geomml._jobs.linking.linkage import Linkage
from geomml._jobs.linking.records import Records, read_records
from geomml._jobs.linking.review import review_table
from geomml._jobs.linking.wording import cautions
from geomml._tables.read import open_source, options_from

READING = "id", "ignore", "missing", "sep", "decimal", "encoding", "header", "skip_rows", "sheet", "keep_footer"


def link(
    left: Any,
    right: Any,
    *,
    known: Any = None,
    many: bool = False,
    on: Any = None,
    return_review: bool = False,
    **reading: Any,
) -> Any:
    """Find the rows of two tables that are the same person, firm or product. It needs no rules and no labels.

    Parameters
    ----------
    left, right : data frames or paths
    known : table, path or list of them, optional
        Answers, in the columns `left` and `right` (ids) and `same` (yes or no). They are always honoured.
    many : bool
        Whether several left rows may share one right row. By default each row has at most one partner.
    on : list or dict, optional
        The columns to compare, as "name", "name=title" or {"name": "title"}. By default they are paired by name.
    return_review : bool
        Whether to return also the 50 pairs that are most worth answering, as a table for `known`.
    **reading
        id, ignore, missing, sep, decimal, encoding, header, skip_rows, sheet and keep_footer, as in `read_table`.

    Returns
    -------
    A polars frame of the matched pairs only, with the columns `left` and `right` (ids) and `probability`.

    Examples
    --------
    >>> import geomml
    >>> ours = [{"name": "Acme Tools Ltd", "town": "Leeds"}, {"name": "Birch & Sons", "town": "York"}]
    >>> theirs = [{"name": "Zenith Paper", "town": "Bath"}, {"name": "ACME Tools Ltd.", "town": "Leeds"}]
    >>> geomml.link(ours, theirs).select("left", "right").rows()
    [(0, 1)]
    """
    return _answered([left, right], known, many, on, return_review, reading)


def dedupe(X: Any, *, known: Any = None, on: Any = None, return_review: bool = False, **reading: Any) -> Any:
    """Group the rows of one table that are the same person, firm or product. The arguments are those of `link`.

    Returns
    -------
    A polars frame with a row for each of X's: its `id`, its `group`, and the `probability` that it belongs there.
    A row with no duplicate has a group of its own, and then that is the probability that it has none.

    Examples
    --------
    >>> import geomml
    >>> names = ["Ann Mercer", "Tom Okafor", "ANN MERCER.", "Li Wei"]
    >>> geomml.dedupe([{"name": name} for name in names])["group"].to_list()
    [1, 2, 1, 3]
    """
    return _answered([X], known, False, on, return_review, reading)


def linkage_of(tables: Sequence[Records], options: ReadOptions, known: Any, many: bool, on: Sequence[str]) -> Linkage:
    return Linkage.of(tables, paired_columns(tables, on), read_answers(known, tables), many, options.decimal)


def read_tables(sources: Sequence[Any], options: ReadOptions) -> list[Records]:
    """Read one table or two. A column that `options` names need be in only one of them."""
    raws = [open_source(_as_table(source), options) for source in sources]
    for raw, side in zip(raws, ("left", "right") * (len(raws) - 1), strict=False):
        raw.name = f"the {side} table" if raw.in_memory else raw.name
    return [read_records(raw, options, others=[other.names for other in raws if other is not raw]) for raw in raws]


def _as_table(source: Any) -> Any:
    """A Series or a list of texts is one column here, and not one row."""
    if is_pandas(source, 1) or isinstance(source, pl.Series):
        return source.to_frame()
    is_texts = isinstance(source, list | tuple) and any(isinstance(each, str) for each in source)
    return {"value": list(source)} if is_texts else source


def _answered(sources: list[Any], known: Any, many: bool, on: Any, return_review: bool, reading: dict[str, Any]) -> Any:
    if unknown := reading.keys() - {*READING}:
        raise TypeError(
            f"There is no argument {min(unknown)!r}. Columns need no roles here, and `on` chooses among them."
        )
    entries = [f"{a}={b}" for a, b in on.items()] if isinstance(on, Mapping) else [on] if isinstance(on, str) else on
    options = options_from(reading | {"task": UNLABELLED})
    result, review, notices = _frames(
        sources, options, known, many, [*map(str, () if on is None else entries)], return_review
    )
    warn(*notices)
    return (result, review) if return_review else result


@needs_polars
def _frames(
    sources: list[Any], options: ReadOptions, known: Any, many: bool, on: list[str], return_review: bool
) -> tuple[pl.DataFrame, pl.DataFrame | None, list[str]]:
    linkage = linkage_of(tables := read_tables(sources, options), options, known, many, on)
    notices = [text for table in tables for text in table.notices] + cautions(linkage, option("return_review", True))
    return linkage.result(), review_table(linkage) if return_review else None, notices
