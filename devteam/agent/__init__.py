"""A role with its model and its memory."""
