"""Inputs that are shell commands: those in the project's pages and in the evidence. They serve any language."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random

from devteam.checks.comparison.program import Program, Scope
from devteam.checks.evidence import Evidence
from devteam.core.fences import SHELL_LANGUAGES, fenced_blocks
from devteam.core.settings import unrunnable
from devteam.environment.conventions import app_in
from devteam.environment.manifests import MALFORMED, is_aside, joined, text_at, under
from devteam.environment.node.packages import manifest_at
from devteam.environment.python.declared import declared_in
from devteam.sandbox.protocol import Files
from devteam.spec.examples.transcripts import entries_in
from devteam.spec.sessions import TOOLS, installs, programs_of, words_of
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path

SHELL = Scope(".sh")
_MOST_PAGES, _MOST_EARLIER = 10, 8
_SERVER = re.compile(r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?|(?<= )localhost:\d+")
_WAIT = "for _ in $(seq 60); do curl -s -o /dev/null {address} && break; sleep 0.05; done"
_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|[^\s'"|;&<>()])+""")
_NO_ARGUMENT = re.compile(
    r"(?:^|[|;&(]) *(?:\w+=\S* +)*"
    r"(?:cargo run.*? --(?= |$)|go run \S+|python\S* -m \S+|(?:python|node|ruby|php|sh|java)\S* \S+|\S+)|[<>]+ *\S+"
)
_OUTSIDE = re.compile(r"^\s*[/~]|\.\.")
_FLAG = re.compile(r"""['"`](--?[A-Za-z][\w-]*)""")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|php|(ba)?sh|java|go|cargo|npx|tsx")


class Commands:
    """Finds the commands that run a project."""

    def __init__(self, files: Files, folder: str, evidence: Evidence) -> None:
        self._files, self._folder, self._evidence = files, folder, evidence
        self._paths = set(under(folder, files))
        self._launchers = self._find_launchers()

    def inputs(self) -> Iterator[Program]:
        app = self._evidence.app
        for _, _, session in self._evidence.numbered_sessions():
            lines = [command.title for example in session for command in example if not command.doctest]
            yield from self._programs(lines, app.run_command if app.has_server else "")
        pages = sorted((path for path in self._paths if path.endswith(".md")), key=lambda path: (path.count("/"), path))
        for path in [path for path in pages if not re.search(r"(?i)change|contrib|history|^\.", path)][:_MOST_PAGES]:
            server = app.run_command if app.has_server else ""
            for lines in _sessions_in(text_at(self._files, self._folder, path)):
                if not any(map(_SERVER.search, lines)) or self._runs_project(lines[0]):
                    server = next((line for line in reversed(lines) if self._starts_project(line)), server)
                yield from self._programs(lines, server)
        for launcher in self._launchers.values():
            yield from (Program(launcher + option, SHELL) for option in ("", " --help"))

    def _programs(self, lines: Sequence[str], server: str) -> Iterator[Program]:
        """One for each command that runs the project, with the earlier commands of its session."""
        earlier: list[str] = []
        for line in [line for line in lines if not (unrunnable(line) or self._is_chore(line))]:
            address = _SERVER.search(line) if "curl " in line else None
            if address and server:
                start = (
                    f"{self._launched(server).removesuffix('&')} >/dev/null 2>&1 &\n{_WAIT.format(address=address[0])}"
                )
                earlier = [other for other in earlier if "curl " in other] + [line.replace("curl ", "curl -s ")]
                yield Program("\n".join(earlier[-_MOST_EARLIER:]), Scope(".sh", fixed_preamble=start))
            elif self._runs_project(line):
                earlier.append(self._launched(line))
                yield Program("\n".join(earlier[-_MOST_EARLIER:]), SHELL)
            elif re.search(r">|^(export|mkdir|touch|cp|cd) ", line):
                earlier.append(line)

    def _is_chore(self, line: str) -> bool:
        return installs(line) or bool(re.match(r"sudo |(go|cargo) (install|get|add|build|test)|make\b|cd \S+$", line))

    def _starts_project(self, line: str) -> bool:
        is_server = re.match(r"(python3? -m )?(uvicorn|gunicorn|flask|fastapi)\b|npm (run )?start", line)
        return bool(is_server) or ("curl " not in line and self._runs_project(line))

    def _runs_project(self, line: str) -> bool:
        programs, words = {program.removeprefix("./") for program in programs_of(line)}, words_of(line)
        if not programs.isdisjoint(self._launchers) or re.search(r"\b(go|cargo) run\b", line):
            return True
        is_interpreted = any(_INTERPRETER.fullmatch(program) for program in programs)
        named = [word.removeprefix("./") for word in (words if is_interpreted else programs)]
        if "-m" in words[:-1] and (module := words[words.index("-m") + 1].replace(".", "/")) not in TOOLS:
            named += [top + module + ending for top in ("", "src/") for ending in (".py", "/__main__.py")]
        scripts = [path for path in named if path in self._paths and not is_test_path(path) and path != "setup.py"]
        return any(
            path.endswith(SOURCE_SUFFIXES) or self._files[joined(self._folder, path)].executable for path in scripts
        )

    def _launched(self, line: str) -> str:
        """The line with each of the project's programs started from its code, as none may be installed."""
        for name, launcher in self._launchers.items():
            pattern = rf"(^|[|;&(] *)(?:\./)?{re.escape(name)}(?=\s|$)"
            line = re.sub(pattern, r"\g<1>" + launcher.replace("\\", r"\\"), line)
        return line

    def _find_launchers(self) -> dict[str, str]:
        """The command that starts each of the project's programs, by the program's name."""
        files, folder = self._files, self._folder
        found = {name: name for name in sorted(declared_in(files, folder).scripts)}
        with suppress(*MALFORMED):
            manifest = manifest_at(files, folder)
            listed = manifest.get("bin") or {}
            listed = {posixpath.basename(manifest["name"]): listed} if isinstance(listed, str) else listed
            found |= {
                name: shlex.join(["node", path]) for name, path in listed.items() if joined("", path) in self._paths
            }
        own = [path for path in self._paths if not is_aside(path)]
        if any(path.endswith(".go") and b"\nfunc main(" in files[joined(folder, path)].data for path in own):
            app = app_in("Go", files, folder)
            module = re.search(r"(?m)^module \S*?([\w.-]+)(/v\d+)?\s*$", text_at(files, folder, "go.mod"))
            found[posixpath.basename(app.entry).strip(".") or (module[1] if module else "main")] = app.run_command
        if any(path == "src/main.rs" or path.startswith("src/bin/") for path in own):
            app = app_in("Rust", files, folder)
            found[app.entry] = f"{app.run_command} --"
        return found


def _sessions_in(page: str) -> Iterator[list[str]]:
    """The commands of each shell block, with or without prompts."""
    for block in [block for block in fenced_blocks(page) if block.language in (*SHELL_LANGUAGES, "", "text")]:
        entries = entries_in(list(enumerate(block.body.split("\n"))), lambda _: False)
        lines = [entry.command for entry in entries] or block.body.replace("\\\n", " ").split("\n")
        if lines := [line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")]:
            yield lines


def flags_in(code: str) -> list[str]:
    return list(dict.fromkeys(_FLAG.findall(code)))


def varied_command(program: Program, random: Random, flags: Sequence[str], other: Callable[[str], str]) -> Program:
    """Changes, drops or adds an argument of the last line. `other` gives a variation of a word."""
    before, arguments, line = *_arguments_of(program), program.body.rpartition("\n")[2]
    if flags and (not arguments or random.random() < 0.25):
        at = random.choice([len(line), *(word.start() - 1 for word in arguments)])
        value = f" {shlex.quote(other('3'))}" if random.random() < 0.4 else ""
        line = f"{line[:at]} {random.choice(flags)}{value}{line[at:]}"
    elif arguments:
        word = random.choice(arguments)
        name, equals, text = "".join(words_of(word[0])).rpartition("=" if word[0].startswith("-") else "\0")
        value = other(text)
        # The user may paste the command, so it must not get a path that leads out of the project.
        new = "" if random.random() < 0.15 or _OUTSIDE.search(value) else shlex.quote(name + equals + value)
        line = line[: word.start()] + new + line[word.end() :]
    return program if unrunnable(line) else Program(before + line.strip(), program.scope)


def shorter_commands(program: Program) -> Iterator[Program]:
    """Each lacks the earlier lines, one of them, or one argument."""
    before, arguments = _arguments_of(program)
    line, earlier = program.body.removeprefix(before), before.splitlines()
    bodies = [before + line[: word.start()].rstrip() + line[word.end() :] for word in arguments]
    if earlier and "<<" not in program.body:
        bodies += [line, *("\n".join([*earlier[:at], *earlier[at + 1 :], line]) for at in range(len(earlier)))]
    return (Program(body, program.scope) for body in bodies)


def _arguments_of(program: Program) -> tuple[str, list[re.Match[str]]]:
    """The lines before the last, and the last line's words apart from those that say what runs or where output goes."""
    head, newline, line = program.body.rpartition("\n")
    spans = [found.span() for found in _NO_ARGUMENT.finditer(line)]
    words = [word for word in _WORD.finditer(line) if not any(start <= word.start() < end for start, end in spans)]
    return head + newline, words
