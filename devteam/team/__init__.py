"""Role and team files: their schemas and how they load."""
