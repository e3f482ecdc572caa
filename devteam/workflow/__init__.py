"""Runs a team file as a LangGraph graph, on one of the targets: a new app, a change or a pull request."""
