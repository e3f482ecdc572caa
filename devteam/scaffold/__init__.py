"""What makes a new app a repository: its README, its packaging and its `.gitignore`."""
