"""The folder for what outlasts a run: the memory store and the record of trusted files."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    return Path(os.getenv("DEVTEAM_HOME") or platformdirs.user_data_path("devteam", appauthor=False)).expanduser()
