"""Whole jobs on a table: fit, compare, audit, export and adapt."""
