"""Which method suits a table: folds, scores and the verdict."""
