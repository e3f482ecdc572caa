"""A model's text, read as changes to files."""
