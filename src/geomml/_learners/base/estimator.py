"""What every estimator shares: fields as parameters, and a fit that starts afresh and leaves nothing if it fails."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, dataclass_transform

from sklearn.base import BaseEstimator, TransformerMixin

from geomml._storage.pickling import PicklesAsEstimator
from geomml._storage.records import ESTIMATOR_STATE, UNSTORED_STATE, is_fitted_attribute


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
class FieldsAsParameters:
    """A subclass in geomml gets the `__init__` that scikit-learn asks for, from its own and its inherited fields."""

    _by_keyword: ClassVar[bool] = True  # unless a field says otherwise

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("geomml."):
            dataclass(eq=False, repr=False, kw_only=cls._by_keyword)(cls)
            # scikit-learn asks for this at every `clone` and `get_params`, which took 4% of a small table's fit.
            cls.__init__.__signature__ = inspect.signature(cls.__init__)  # type: ignore[attr-defined]


class Estimator(FieldsAsParameters, PicklesAsEstimator, TransformerMixin, BaseEstimator):
    """One of geomml's own, which a model file can hold."""

    @property
    def _column_names(self) -> Any:
        return getattr(self, "feature_names_in_", None)


@contextmanager
def fitting_afresh(estimator: object) -> Iterator[None]:
    forget_fit(estimator)
    try:
        yield
    except BaseException:
        forget_fit(estimator)
        raise


def forget_stream(estimator: object) -> None:
    """Drop what `partial_fit` carries on from: it holds the mean of each class, however small the class is."""
    getattr(estimator, "__dict__", {}).pop(ESTIMATOR_STATE["stream"], None)


def forget_fit(estimator: object) -> None:
    state = vars(estimator)
    for name in [*filter(is_fitted_attribute, state), *ESTIMATOR_STATE.values(), *UNSTORED_STATE]:
        state.pop(name, None)
