"""Infer each column's role and format from its cells."""
