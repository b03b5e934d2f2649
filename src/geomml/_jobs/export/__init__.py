"""A model's map from raw columns, in forms that run without geomml."""
