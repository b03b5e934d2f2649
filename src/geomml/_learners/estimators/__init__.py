"""One class a learner: its parameters, its docstring and its solver."""
