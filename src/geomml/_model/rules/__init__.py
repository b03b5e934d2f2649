"""Rules, which turn the stored points near a query into scores: a share for each class, or a value."""
