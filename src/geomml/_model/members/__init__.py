"""The kinds of member that a model can have, one to a file, and how a fit selects among them."""
