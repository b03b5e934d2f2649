"""The one fit, in `fit.py`, and the one model. The estimators and the command's model are its faces.

A *case* is a labelled row that a prediction draws on. A *rule* turns the cases near a row into scores: a share for each
class, or a value. *Left-out rows* are the validation folds, which choose the rule and calibrate its scores.
"""
