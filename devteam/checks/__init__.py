"""Evidence: examples, commands, tests and smoke tests, run into one report."""
