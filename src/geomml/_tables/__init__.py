"""From batches of cells to a table of typed columns, each with a role."""
