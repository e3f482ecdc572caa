"""The viewer. It reads runs, and never writes to them."""
