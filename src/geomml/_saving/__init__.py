"""`geomml.save` and `geomml.load`, the checks of a loaded model, and one module for each earlier format version."""
