"""Compares real commits with their parents, with each commit's own tests withheld.

Run: python -m benchmarks.compare [NAME...] [--clones DIR] [--model NAME --base-url URL]. A name is a commit, a kind or
a part in commits.tsv. It prints a line of JSON for each commit. With a model it runs `review`, whose tester adds
probes. The repositories are cloned from GitHub, unless DIR has a clone by the project's name.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

from git import Actor, Repo

import devteam
from devteam.workspace.paths import is_test_path

_AUTHOR = Actor("Benchmark", "benchmark@devteam.invalid")


def compared(source: str, commit: str, model: str | None = None, base_url: str | None = None) -> devteam.Result:
    with tempfile.TemporaryDirectory() as folder:
        clone = Repo.clone_from(source, folder, no_checkout=True)
        clone.git.checkout("-b", "compared", f"{commit}^")
        paths = clone.git.diff("--name-only", "--no-renames", "HEAD", commit).splitlines()
        # Pages are withheld too, as they may have examples of the new behaviour.
        code = [path for path in paths if not (is_test_path(path) or path.endswith((".md", ".rst")))]
        clone.git.restore("--source", commit, "--staged", "--worktree", "--", *code)
        clone.index.commit(str(clone.commit(commit).message), author=_AUTHOR, committer=_AUTHOR, skip_hooks=True)
        if not model:
            return devteam.compare(folder, base="HEAD^")
        quick = {"strength_seconds": 0, "lint_command": "", "allow_untested": True, "memory": False}
        return devteam.review(folder, base="HEAD^", model=model, base_url=base_url, **quick)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--clones", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    lines = Path(__file__).with_name("commits.tsv").read_text("utf-8").splitlines()
    for row in csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"):
        if options.names and {row["commit"], row["kind"], row["part"]}.isdisjoint(options.names):
            continue
        name = row["repository"]
        source = str(options.clones / name.partition("/")[2]) if options.clones else f"https://github.com/{name}"
        try:
            result = compared(source, row["commit"], options.model, options.base_url)
        except devteam.DevteamError as error:
            result = devteam.Result(verdict="stopped", reason=str(error), exit_code=error.exit_code)
        figures = result.model_dump(mode="json", include={"exit_code", "reason", "seconds", "compared", "calls"})
        found = [one.model_dump(exclude={"snippet", "language"}) for one in result.differences]
        print(json.dumps(row | figures | {"differences": found}), flush=True)


if __name__ == "__main__":
    main()
