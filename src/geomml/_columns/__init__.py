"""From a table's columns to the matrix that a metric is learned on: one step for each kind of column."""
