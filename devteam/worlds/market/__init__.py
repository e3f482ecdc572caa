"""Restaurants that compete for customers, after CompeteAI (Zhao et al., 2024)."""
