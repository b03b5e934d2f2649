"""Finding a model's columns in a new table."""

from dataclasses import replace

import numpy as np

from geomml._files.cells import Column, RawTable
from geomml._files.options import TableError, counted, listed, quoted
from geomml._files.values import NESTED, VECTOR
from geomml._files.vectors import find_vectors, with_entries
from geomml._tables.inference.labels import loose_name
from geomml._tables.schemas import Schema

ABSENT = "absent"


def matched(table: RawTable, schema: Schema) -> tuple[RawTable, dict[str, int]]:
    """The table with its vectors spread out, and the position in it of each training column that it has.

    An optional column that it lacks is added as missing values, with a notice.
    """
    if table.details["format"] == "LIBSVM" and schema.feature_names[0] not in table.names:
        table = _named_by_index(table, schema)
    elif (spread := _named_by_vector(table, schema)) is not None:
        table = spread
    elif not table.has_header or not (schema.has_header or set(table.names) & set(schema.columns)):
        table = _named_by_order(table, schema)
    lengths = {name.casefold(): length for name, length in schema.vectors.items()}
    table.places = {name for name in table.names if name.casefold() in map(str.casefold, schema.places)}
    table = with_entries(
        table, {i: lengths[key] for i, name in enumerate(table.names) if (key := name.casefold()) in lengths}
    )
    exact, known = {name: i for i, name in enumerate(table.names)}, set(schema.columns)
    folded = {loose_name(name): i for name, i in exact.items() if name not in known}
    found = {name: at for name in schema.columns if (at := exact.get(name, folded.get(loose_name(name)))) is not None}
    absent = [name for name in schema.feature_names if name not in found]
    is_unrelated = len(absent) == len(schema.feature_names)
    if needed := schema.as_given([name for name in absent if is_unrelated or name not in schema.optional]):
        raise TableError(f"{table.name} lacks {counted(len(needed), 'column')} that the model needs: {listed(needed)}.")
    if absent:
        table.notice(
            f"{table.name} lacks {listed(absent)}, which the model uses. Every row counts as having no value there."
        )
        found |= {name: len(table.names) + i for i, name in enumerate(absent)}
        table = table.with_gaps(absent)
        table.not_features = dict.fromkeys(absent, ABSENT)
    for name in schema.feature_names:
        if table.declared.get(found[name]) in ((NESTED,) if name in schema.text else (NESTED, VECTOR)):
            raise TableError(
                f"Column {quoted(name)} of {table.name} holds nested values, but the model needs plain ones."
            )
    return table, found


def expected_names(schema: Schema) -> list[str]:
    """Those that a header is likely to hold. A column that had no name is listed too: its header may be short."""
    nameless = [name for name in (schema.columns[0], schema.columns[-1]) if name.startswith("column ")]
    needed = [name for name in schema.feature_names if name not in schema.optional] or schema.feature_names
    return list(dict.fromkeys([*schema.as_given(needed), *nameless])) if schema.has_header else []


def _layouts(schema: Schema) -> list[list[str]]:
    """The orders that columns without names may come in: with the label, without it, the features, or those needed."""
    unlabelled = [name for name in schema.columns if name != schema.label]
    features = [name for name in unlabelled if name not in schema.set_aside]
    return [schema.columns, unlabelled, features, [name for name in features if name not in schema.optional]]


def _named_by_order(table: RawTable, schema: Schema) -> RawTable:
    layouts = _layouts(schema)
    if table.in_memory:
        # An array with one column too many must not pass for one that ends in its labels.
        layouts = layouts[1:]
    layouts += [schema.as_given(names) for names in layouts]
    names = next((names for names in layouts if len(names) == len(table.names)), None)
    width = counted(len(table.names), "column")
    if names is None and table.in_memory:
        raise TableError(f"{table.name} has {width}, but the model needs {listed(layouts[1])}.")
    if names is None:
        raise TableError(
            f"{table.name} has {'' if table.has_header else 'no header and '}{width}, but the model was fitted on "
            f"{len(layouts[1])} and a label. Give it the same columns, or a header that names "
            f"{listed(schema.feature_names)}."
        )
    if table.has_header:
        table.notice(f"The model's columns have no names, so those of {table.name} were taken in order.")
    elif schema.has_header and not table.in_memory:
        table.notice(f"{table.name} has no header, so its columns were taken in the training file's order.")
    return replace(table, names=list(names))


def _named_by_vector(table: RawTable, schema: Schema) -> RawTable | None:
    """For a model of nameless numbers, such as embeddings: a table that holds each row as one vector."""
    if (
        schema.has_header
        or schema.feature_names != schema.numeric
        or schema.vectors
        or set(table.names) & set(schema.numeric[1:])
    ):
        return None
    if not (vectors := find_vectors(table)):
        return None
    fitting = [position for position, length in vectors.items() if length == len(schema.numeric)]
    if len(fitting) != 1:
        found = ", ".join(f"{quoted(table.names[position])} has {length:,}" for position, length in vectors.items())
        raise TableError(
            f"The model takes one column of vectors of length {len(schema.numeric):,}, but in {table.name} {found}."
        )
    (start,), spread = fitting, with_entries(table, {fitting[0]: len(schema.numeric)})
    others = [f"{name} " if name in schema.columns else name for name in spread.names]
    return replace(spread, names=[*others[:start], *schema.numeric, *others[start + len(schema.numeric) :]])


def _named_by_index(table: RawTable, schema: Schema) -> RawTable:
    """LIBSVM's features, in the training table's order. The last ones may be zero throughout, and so be absent."""
    start = 1 + ("query id" in table.names)
    fitting = (names for names in reversed(_layouts(schema)[1:]) if len(names) >= len(table.names) - start)
    if (names := next(fitting, None)) is None:
        raise TableError(f"{table.name} has {len(table.names) - start:,} features, which is more than the model.")
    table.notice(f"{table.name} has no names, so {table.names[start]} was taken as {quoted(names[0])}, and so on.")
    absent = names[len(table.names) - start :]
    padded = table.with_columns(absent, lambda count, _: [Column(np.zeros(count))] * len(absent))
    return replace(padded, names=[schema.label, *table.names[1:start], *names])
