"""Builds a small command from single functions, which a weak model gets right more often than whole programs.

`outline` reads the command's shape from the spec, `functions` says which functions it needs and joins them into a
program, and `drawing` has the model write a few of each.
"""
