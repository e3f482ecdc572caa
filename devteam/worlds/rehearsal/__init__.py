"""Simulated users live with a feature, in each of its variants."""
