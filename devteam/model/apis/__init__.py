"""A module for each kind of API, with the same `send`, imported on first use."""
