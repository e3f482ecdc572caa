"""The servers, variables and migrations that a project's tests need."""
