"""The scikit-learn estimators: validate, call a solver, set attributes, warn."""
