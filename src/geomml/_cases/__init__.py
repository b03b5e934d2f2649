"""What a fitted model reports besides predictions: neighbours, explanations, look-alikes and drift."""
