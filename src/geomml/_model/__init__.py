"""Fitting and prediction. Start with `fit.py`, which fits every model, and `model.py`, which defines the result.

A model is a list of *members* with weights. Each member is a *space*, which maps rows to points, and a *rule*, which
turns the stored points near a query into *scores*: a share for each class, or a value. A *case* is a stored row with
its label. Out-of-fold scores on the *validation rows* choose the rules, weigh the members and calibrate the result.
"""
