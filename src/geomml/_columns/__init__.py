"""Encode a table's columns as the matrix that a metric is learned on, with one step for each kind of column."""
