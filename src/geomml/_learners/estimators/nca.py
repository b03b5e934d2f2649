"""scikit-learn's NCA behind geomml's interface, for the comparison. It is not public."""

from geomml._learners.base.learner import LabelLearner
from geomml._learners.solvers.nca import learn_nca


class NCA(LabelLearner):
    _solver = staticmethod(learn_nca)

    random_state: int = 0
