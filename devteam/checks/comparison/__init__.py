"""Runs two versions of the code on the same inputs, and finds where they differ."""
