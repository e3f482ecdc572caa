"""Reads examples as people write them, in specs, requests, READMEs and hidden checks."""
