"""A team compiled to a LangGraph graph."""
