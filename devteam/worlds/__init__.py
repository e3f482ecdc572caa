"""Simulated worlds: rules in code, choices by agents."""
