"""The one way to a model, and the embedded engine."""
