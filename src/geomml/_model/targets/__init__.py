"""The labels of the training rows, and the arithmetic that differs between classification and regression."""
