"""What `geomml audit` finds in a table: doubtful labels, near-duplicates and outliers."""
