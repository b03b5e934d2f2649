"""scikit-learn's Neighbourhood Components Analysis, on a sample that its n by n arrays can hold."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from geomml._core.runtime.deadline import check_deadline
from geomml._core.stats.sampling import stratified_sample
from geomml._learners.solvers.outputs import Learned, output_map
from geomml._learners.supervision.classes import Classes

MOST_ROWS = 3000  # its arrays then take about 400 MB


def learn_nca(classes: Classes, n_components: int | None, rng: np.random.Generator) -> Learned:
    sample = stratified_sample(classes.codes, MOST_ROWS, rng, floor=4)
    nca = NeighborhoodComponentsAnalysis(
        n_components and min(n_components, classes.rank),
        random_state=rng.bit_generator.seed_seq.entropy % 2**32,  # type: ignore[attr-defined]
        callback=lambda *_: check_deadline(),
    ).fit(classes.rows(sample), classes.codes[sample])
    cautions: list[Warning] = []
    if len(sample) < len(classes.codes):
        cautions.append(UserWarning(f"Fitted on a sample of {len(sample):,} rows, because NCA needs n by n arrays."))
    if nca.n_iter_ >= nca.max_iter:
        cautions.append(ConvergenceWarning(f"Stopped at scikit-learn's default of {nca.max_iter} iterations."))
    return Learned(output_map(classes, np.asarray(nca.components_), 1.0, n_components), cautions=tuple(cautions))
