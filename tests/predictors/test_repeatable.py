"""A fit gives the same model in every process."""

import subprocess
import sys

import pytest

TERM_ORDER = """
import numpy as np
from geomml._columns.vocabulary import Vocabulary

texts = np.array([" ".join(map(str, row)) for row in np.random.default_rng(0).integers(9999, size=(2000, 4))], object)
print(Vocabulary.of(texts, np.ones(2000), 2, 10_000).tf_idf(texts)[1].tolist())
"""


@pytest.mark.slow
def test_a_texts_terms_are_summed_in_one_order():
    assert len({subprocess.check_output([sys.executable, "-c", TERM_ORDER]) for _ in range(6)}) == 1
