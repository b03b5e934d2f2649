"""Boosted trees: grown by LightGBM, and then held and evaluated as plain arrays."""
