"""Boosted trees, which are grown by LightGBM and then stored and evaluated as plain arrays."""
