"""Code review: the diff, findings and their proof, fixes, and the output formats."""
