"""Where generated code runs: one protocol, and a Docker and a process implementation."""
