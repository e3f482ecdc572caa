"""A world that is all in its file, with a game master, after Concordia (Vezhnevets et al., 2023)."""
