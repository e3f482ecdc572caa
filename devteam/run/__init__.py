"""What every run has: settings, a folder, an event log, a budget and a result."""
