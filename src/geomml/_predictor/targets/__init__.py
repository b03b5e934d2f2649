"""All that differs between predicting classes and predicting values."""
