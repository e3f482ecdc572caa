"""Files that are copied into the sandbox or into an app. They must not import devteam."""
