"""The metric learners: their estimators, their solvers, and the kinds of supervision that they learn from."""
