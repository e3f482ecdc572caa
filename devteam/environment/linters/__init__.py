"""The project's own linters, formatters and type checkers: which it has, and how to install and read them."""
