"""A model's classes, both as the labels that were given and as the texts that files and reports show."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geomml._core.arrays import Ints
from geomml._core.runtime.caching import cached_property
from geomml._core.stats.labels import encode, label_array
from geomml._tables.schemas import Schema


@dataclass(frozen=True)
class Classes:
    """A class's code is its position here. Both lists are empty for regression, and where there is no label."""

    labels: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, labels: np.ndarray | None = None) -> Self:
        labels = np.empty(0) if labels is None else labels
        names = [
            each.decode(errors="backslashreplace") if isinstance(each, bytes) else str(each) for each in _plain(labels)
        ]
        return cls(labels, names if len(set(names)) == len(names) else list(map(repr, _plain(labels))))

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, codes: Ints) -> Self:
        return type(self)(self.labels[codes], [self.names[code] for code in codes])

    @property
    def label_type(self) -> str:
        kinds = {type(label).__name__ for label in _plain(self.labels)}
        return kinds.pop() if kinds in ({"int"}, {"bool"}, {"float"}) else "str"

    @cached_property
    def order(self) -> Ints:
        """The codes in the order of sorted labels, which scikit-learn expects of `classes_` and `predict_proba`."""
        return np.argsort(encode(self.labels)[1])

    def extended(self, labels: np.ndarray, schema: Schema) -> tuple[Self, Ints]:
        """Return the classes with any new ones among these distinct labels last, and each label's code.

        Classes that were read from a table's column also match the other spellings that the reader accepts.
        """
        known, given = _plain(self.labels), Classes.of(labels)
        by_label, coder = {label: code for code, label in enumerate(known)}, schema.coder(self.names)
        pairs = zip(_plain(labels), given.names, strict=True)
        codes = np.array([by_label.get(label, coder.code(name) if schema.label else -1) for label, name in pairs])
        new = given[np.flatnonzero(codes < 0)]
        if not len(new):
            return self, codes
        if len({isinstance(each, str) for each in known}) < len(
            {isinstance(each, str) for each in [*known, *new.labels]}
        ):
            raise ValueError(f"y holds {_plain(new.labels)[0]!r}, but the classes are like {known[0]!r}. Use one type.")
        codes[codes < 0] = len(self) + np.arange(len(new))
        is_same_kind = self.labels.dtype.kind == labels.dtype.kind
        both = np.concatenate([self.labels, new.labels]) if is_same_kind else label_array(known + _plain(new.labels))
        return type(self)(both, self.names + Classes.of(both).names[len(self) :]), codes


def _plain(labels: np.ndarray) -> list:
    return [label.item() if isinstance(label, np.generic) else label for label in labels.tolist()]
