"""A run's folder, its event log, and the migrations of what earlier releases stored."""
