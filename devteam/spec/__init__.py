"""A spec or a request, read into values: its text, its examples, its requirements and the kind of app."""
