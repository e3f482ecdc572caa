"""A git repository, and how a model's reply becomes files in it."""
