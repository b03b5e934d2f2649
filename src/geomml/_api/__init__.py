"""The estimators for tables, and `geomml.fit`. They check their arguments, call the model and pass on its warnings."""
