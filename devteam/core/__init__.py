"""What every other package uses: settings, errors, budgets, events and results."""
