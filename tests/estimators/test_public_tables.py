"""Defaults on the public tables. The accuracy benchmark runs the full protocol."""

import numpy as np
import pytest

from benchmarks.protocol import mean_score, table_names
from geomml import GMML, ITML, LMNN, MMC, SDML
from tests.support import SHARED, needs_shared, public_table

pytestmark = needs_shared
NAMES = table_names(SHARED / "data") if SHARED.is_dir() else ["none"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.slow
def test_baselines_converge_on_raw_columns(name, standardize):
    X, y = public_table(name, 400)
    for kind in (LMNN, ITML, SDML, MMC):
        assert np.isfinite(kind(standardize=standardize).fit(X, y).transform(X)).all()


def test_mean_accuracy_of_gmml():
    assert np.mean([mean_score(GMML(), *public_table(name)) for name in NAMES]) >= 88.7
