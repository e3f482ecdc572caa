"""The worlds as the first release ran them, for its stored runs and for files that replace its prompts.

Steps, call keys, prompts and files here are a stored format, and must not change.
"""
