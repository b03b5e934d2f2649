"""Whole jobs that call a model or a learner: compare, audit, export, adapt and stream."""
