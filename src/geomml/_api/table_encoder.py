"""The command's reading of a table, as a scikit-learn transformer."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted

from geomml._api.table_estimator import SeriesAsRow
from geomml._columns.calendar import fit_calendar
from geomml._columns.categories import fit_categories
from geomml._columns.encoder import Encoder, fit_encoder
from geomml._columns.numbers import fit_numbers
from geomml._columns.step import TrainingRows
from geomml._columns.text import fit_sketches
from geomml._core.runtime.notices import warn
from geomml._core.stats.labels import encode, label_array
from geomml._learners.base.estimator import Estimator, forget_fit
from geomml._tables.features import Features
from geomml._tables.inference.roles import check_categories
from geomml._tables.new_rows import NewRows
from geomml._tables.read import input_attributes, options_from, unlabelled_table, without_outlying_values
from geomml._tables.schemas import Schema
from geomml._tables.table import set_aside_notice

_STEPS = fit_numbers, partial(fit_categories, most=np.inf), fit_calendar, fit_sketches


@dataclass(frozen=True)
class Encoding:
    """What a `TableEncoder` has fitted."""

    schema: Schema
    encoder: Encoder


class _Encodes(Estimator):
    _encoding: Encoding = field(init=False)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] < self.n_features_in_ - len(self.set_aside_):
            raise ValueError(
                f"X has {X.shape[1]} features, but TableEncoder is expecting {self.n_features_in_} features as input."
            )
        rows = NewRows(X, self._encoding.schema)
        matrix = self._encoding.encoder(Features.stacked(list(rows.features())))
        warn(*rows.notices(filled=False))
        return matrix


class TableEncoder(SeriesAsRow, _Encodes):
    """Turns a table with text and missing values into a matrix, without looking at the labels.

    Numbers, booleans and each entry of a vector are standardised. Each category becomes a column of 0 and 1.
    A missing value, or a category unseen in training, becomes the training mean. Each column's role is guessed as the
    predictors guess it, and identifiers are set aside with a warning. The predictors themselves need no encoder.

    X is a pandas, polars or Arrow table, a list of dicts, or an array. `transform` also takes one dict or Series,
    and matches columns by name.

    Parameters
    ----------
    numeric, categorical, ignore : names, or positions from 1
        Columns whose role is not to be guessed.
    missing : values
        More marks for a missing value, such as -999.
    dates : names, or positions from 1
        Each becomes its time, and its places in the year, the week and the day.
    text : names, or positions from 1
        Each becomes 512 numbers, which are near for texts that share words or runs of characters.

    Attributes
    ----------
    numeric_ : list of str
    categories_ : dict
        Each categorical column's categories.
    set_aside_ : dict
        The reason for each column that is not used.
    n_features_in_ : int
    feature_names_in_ : array of str, if X had names

    Examples
    --------
    >>> import geomml
    >>> rows = [{"size": 1, "soil": "clay"}, {"size": 3, "soil": "sand"}, {"size": 1}, {"size": 3, "soil": "clay"}]
    >>> encoder = geomml.TableEncoder().fit(rows)
    >>> encoder.get_feature_names_out().tolist()
    ['size', 'soil=clay', 'soil=sand']
    >>> encoder.transform({"soil": "sand", "size": 4}).tolist()
    [[2.0, 0.0, 1.0]]
    """

    numeric: Any = None
    categorical: Any = None
    ignore: Any = None
    missing: Any = None
    dates: Any = None
    text: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the roles, means and scales. y serves only to tell a rare class's values from outlying ones."""
        forget_fit(self)
        table = unlabelled_table(X, options_from(self.get_params() | {"keep_case": True}))
        labels = None if y is None else label_array(y)
        if labels is not None and labels.shape == table.codes.shape:
            table = replace(table, codes=encode(labels)[1])
        table = without_outlying_values(table)
        schema = table.schema
        check_categories({name: len(values) for name, values in schema.categorical.items()})
        encoding = Encoding(schema, fit_encoder(TrainingRows(table.features, replace(schema, places={})), _STEPS)[0])
        warn(*set_aside_notice(schema, table.options), *table.notices)
        self.__dict__.update(input_attributes(X, schema))
        self._keep(encoding)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the numeric columns' names, then column=category, and then the parts of dates and texts.

        If X had no column names, `input_features` supplies them.
        """
        schema, steps = self.encoding().schema, self.encoding().encoder.steps
        if input_features is not None:
            # This raises scikit-learn's own errors for names of the wrong number, or other than those of the fit.
            given = OneToOneFeatureMixin.get_feature_names_out(self, input_features).tolist()
            schema = (
                schema if schema.has_header else _renamed(schema, dict(zip(schema.input_names, given, strict=True)))
            )
        return np.array([name for step in steps for name in step.names(schema)], dtype=object)

    def encoding(self) -> Encoding:
        """Return the columns' roles, and the fitted steps."""
        check_is_fitted(self)
        return self._encoding

    def _keep(self, encoding: Encoding) -> None:
        self._encoding, schema = encoding, encoding.schema
        self.numeric_, self.categories_, self.set_aside_ = schema.numeric, schema.categorical, schema.set_aside

    def _forget(self, removed: Features, remaining: Features) -> None:
        schema, encoder = self._encoding.schema, self._encoding.encoder
        self._keep(Encoding(schema.without(removed, remaining), encoder.without(removed, remaining)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _renamed(schema: Schema, names: dict[str, str]) -> Schema:
    lists: Any = {kind: [names.get(each, each) for each in getattr(schema, kind)] for kind in ("numeric", "text")}
    dicts: Any = {
        kind: {names[each]: v for each, v in getattr(schema, kind).items()} for kind in ("categorical", "dates")
    }
    return replace(schema, **lists, **dicts)
