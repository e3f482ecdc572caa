"""Tactics for weak models. The `small` profile turns them on, and so can a team file."""
