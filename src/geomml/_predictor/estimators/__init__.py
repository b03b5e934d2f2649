"""The model as scikit-learn estimators, which take arrays and tables."""
