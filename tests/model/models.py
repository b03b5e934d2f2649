import numpy as np

from geomml._jobs.fitting import FitSettings, fit_table
from geomml._tables.read import table_from_arrays
from tests.support import plant_table

PLANTS, NEW, COLUMNS = plant_table(), plant_table(40, seed=1), ["height", "width", "leaves", "soil"]


def fitted(X, y, method="local-gmml", task="classes", k="auto", **settings):
    return fit_table(table_from_arrays(X, y, task=task), method, FitSettings(None if k == "auto" else k, **settings))


def rare_class(seed, n=600):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.1).astype(int)
    return rng.normal(size=(n, 2)) + y[:, None], y
