"""Questions put to a fitted model: its neighbours, explanations, look-alikes and drift."""
