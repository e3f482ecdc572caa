"""Unlike `python -m pytest`, a script keeps the working folder off the import path."""

import sys

import pytest

if __name__ == "__main__":
    sys.exit(pytest.main(["-q", "--tb=short", "--color=no", "--maxfail=0", "--rootdir=.", *sys.argv[1:]]))
