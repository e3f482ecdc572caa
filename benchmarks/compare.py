"""Compares real commits with their parents, with each commit's own tests withheld.

Run: python -m benchmarks.compare [NAME...] [--clones DIR]. A name is a commit, a kind or a part in commits.tsv. It
prints a line of JSON for each commit. The repositories are cloned from GitHub, unless DIR has a clone by that name.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

from git import Repo

import devteam
from devteam.workspace.paths import is_test_path


def compared(source: str, commit: str) -> devteam.Result:
    with tempfile.TemporaryDirectory() as folder:
        git = Repo.clone_from(source, folder, no_checkout=True).git
        git.checkout(f"{commit}^")
        paths = git.diff("--name-only", "--no-renames", "HEAD", commit).splitlines()
        # Pages are withheld too, as they may have examples of the new behaviour.
        code = [path for path in paths if not (is_test_path(path) or path.endswith((".md", ".rst")))]
        git.restore("--source", commit, "--", *code)
        return devteam.compare(folder, uncommitted=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--clones", type=Path)
    options = parser.parse_args()
    lines = Path(__file__).with_name("commits.tsv").read_text("utf-8").splitlines()
    for row in csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"):
        if options.names and {row["commit"], row["kind"], row["part"]}.isdisjoint(options.names):
            continue
        name = row["repository"]
        source = str(options.clones / name.partition("/")[2]) if options.clones else f"https://github.com/{name}"
        result = compared(source, row["commit"])
        figures = result.model_dump(mode="json", include={"exit_code", "seconds", "compared"})
        found = [one.model_dump(exclude={"snippet"}) for one in result.differences]
        print(json.dumps(row | figures | {"differences": found}), flush=True)


if __name__ == "__main__":
    main()
