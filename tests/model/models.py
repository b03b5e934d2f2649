import warnings

import numpy as np

import geomml
from geomml._api.fit import rule_parameters
from tests.support import plant_table

PLANTS, NEW, COLUMNS = plant_table(), plant_table(40, seed=1), ["height", "width", "leaves", "soil"]


def fitted(X, y, method="local-gmml", task="classes", k="auto", **settings):
    with warnings.catch_warnings(action="ignore"):
        return geomml.fit(X, y, method=method, task=task, **rule_parameters(None if k == "auto" else k), **settings)


def rare_class(seed, n=600):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.1).astype(int)
    return rng.normal(size=(n, 2)) + y[:, None], y
