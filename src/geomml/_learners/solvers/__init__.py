"""One file a method: clean arrays in, a small record out. Solvers never validate, print or warn."""
