"""The validation folds, and what is fitted on their out-of-fold scores: members' weights and calibrations."""
