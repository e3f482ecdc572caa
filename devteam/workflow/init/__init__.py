"""`devteam init`: finds the settings with which a project's tests run, and writes them down."""
