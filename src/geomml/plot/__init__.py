"""The report's figures, of a `Comparison`, and a `map` of a model's rows. Each takes an `ax`, and returns the axes.

Without `ax`, a new pyplot figure is made. Colours are safe for colour-blind readers, and names are drawn as
plain text, never as mathematics.
"""

from geomml.plot._classes import confusion, projection
from geomml.plot._errors import calibration, errors
from geomml.plot._points import rows_map as map
from geomml.plot._scores import accuracy, fit_time, importances, tuning

__all__ = ["accuracy", "calibration", "confusion", "errors", "fit_time", "importances", "map", "projection", "tuning"]
