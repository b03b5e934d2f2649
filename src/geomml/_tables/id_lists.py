"""The ids that a user lists, in a flag or in a file."""

from collections.abc import Sequence
from dataclasses import replace

from geomml._files.cells import RawTable
from geomml._files.detect import open_files
from geomml._files.options import ReadOptions, TableError, option
from geomml._files.values import has_identifier_name
from geomml._tables.inference.labels import find_column, named_columns
from geomml._tables.row_ids import RowIds
from geomml._tables.schemas import Schema


def split_ids(entries: Sequence[str], names: RowIds) -> list[str]:
    """Each entry is one id, or several with commas between."""
    return named_columns(entries, set(names.texts()))


def read_ids(path: str, schema: Schema, names: RowIds, options: ReadOptions) -> list[str]:
    """From the identifier's column of a table, or from a list of one id a line, which may have a heading."""
    heading = options.id or schema.identifier or "row"
    table = open_files([path], options, [heading], limited=True)
    if len(table.names) > 1:
        purpose = (
            f"the rows' ids (name it with {option('id')} or, in a plain list, put quotes around each id with a comma)"
        )
        ids = _cells(table, find_column(table.names, heading, purpose))
    elif options.header is None and table.details["format"] == "text":
        # Only the model can tell a heading from a first id.
        ids = _cells(open_files([path], replace(options, header=False), limited=True), 0)
        is_heading = ids and (ids[0].casefold() == heading.casefold() or has_identifier_name(ids[0]))
        ids = ids[1:] if is_heading and not len(names.holding(ids[:1])) else ids
    else:
        ids = _cells(table, 0)
    if not ids:
        raise TableError(f"{path} lists no ids.")
    return ids


def _cells(table: RawTable, position: int) -> list[str]:
    return [cell for batch in table.batches({position}) for cell in batch.ids(position, "", 0).to_list() if cell]
