"""From the cases near a row to scores: a share for each class, or a value."""
