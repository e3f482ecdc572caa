"""Self-contained HTML reports, for worlds and experiments."""
