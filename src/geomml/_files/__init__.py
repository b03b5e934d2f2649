"""File formats and in-memory tables, read as batches of cells or written. Each format has one file."""
