"""The model as the command saves it: it takes tables, and answers in the user's own names and units."""
