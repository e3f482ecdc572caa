"""Loads the unittest reporter in a Python other than the sandbox's usual one, which reads devteam_unittest.pth."""

import importlib
import os
import sys
from contextlib import suppress

if "DEVTEAM_UNITTEST" in os.environ:
    with suppress(ImportError, SyntaxError):  # A tool may bring a Python that is too old for it.
        importlib.import_module("devteam_unittest")

# This file must not hide the image's own.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
_this = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _this
