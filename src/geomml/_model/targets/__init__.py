"""The labels of the training rows, and the arithmetic that differs between classes and values."""
