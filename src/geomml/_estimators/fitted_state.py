"""A fit starts from nothing, and one that fails leaves nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from geomml._storage.records import ESTIMATOR_STATE, UNSTORED_STATE, is_fitted_attribute


@contextmanager
def fitting_afresh(estimator: object) -> Iterator[None]:
    forget_fit(estimator)
    try:
        yield
    except BaseException:
        forget_fit(estimator)
        raise


def forget_stream(estimator: object) -> None:
    """Drop what `partial_fit` carries on from: it holds a training row, and the mean of each class however small."""
    vars(estimator).pop(ESTIMATOR_STATE["stream"], None)


def forget_fit(estimator: object) -> None:
    state = vars(estimator)
    for name in [*filter(is_fitted_attribute, state), *ESTIMATOR_STATE.values(), *UNSTORED_STATE]:
        state.pop(name, None)
