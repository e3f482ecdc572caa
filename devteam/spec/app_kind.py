"""What kind of app a spec asks for. The team's `app` comes first, then the examples, the designer and the wording."""

import keyword
import re
import sys
from collections import Counter

from devteam.core.errors import UnusableReply, UsageError
from devteam.spec.examples.candidates import Candidate, candidates_in, parts_of, prose_in
from devteam.spec.examples.reader import imports_in
from devteam.spec.reading import title_of
from devteam.spec.sessions import STANDARD_PROGRAMS, TOOLS, invokes_app, is_interpreter, programs_of, words_of
from devteam.team.schema import COMMAND_NAME, App, AppKind
from devteam.workspace.paths import is_test_path, safe_path

NODE = App(language="JavaScript", interpreter="node", entry="main.js", test_command="node --test --test-reporter=tap")
PAGE = App(language="HTML, CSS and JavaScript", entry="index.html", kind="page")
_WORDS: dict[AppKind, re.Pattern[str]] = {
    "window": re.compile(r"\b(Tk|(?i:tkinter|pygame)|GUI)\b"),
    "page": re.compile(
        r"(?i)\b((web|HTML) ?page|single-page|static (web)?site|browser game|in (the|a|your) (web )?browser|"
        r"HTML,? (and )?(CSS|JavaScript))\b|\A\W*+((\w++ )?an? )(\S++ ){1,3}page(?=[.,:\n]| (that|with|where|for|in)\b)"
    ),
    "web": re.compile(
        r"\b(Flask|FastAPI|Django|(?i:web ?(app|application|server|service)|(HTTP|REST) (server|API)))\b"
    ),
    "library": re.compile(r"(?i)\ban? ([\w-]++,? ){0,3}?library(?= (for|that|to|which)\b|[.:\n])"),
}
_DENIAL = re.compile(r"(?i)\b(no|not|without|never)\b[^.\n]{0,30}$")
_OBJECT = re.compile(r"(?i)\b(to|into|from|of|on|for|calls?|reads?|fetch\w*|manages?|downloads?) (an?|the|each) $")
_HEDGE = re.compile(r"(?i)\b(later|future|someday|eventually|might|perhaps|maybe|may (come|follow|be)|out of scope)\b")
_NAMED = re.compile(r"(?:called|named|command|tool|program) `([a-z][\w-]*+)`|`([a-z][\w-]*+)` (?:command|tool|is|CLI)")
_CHOICE = re.compile(r"^\W{0,4}APP\W{0,3}:\W{0,4}(terminal|command|window|web|page|library)[`*, ]++([\w./-]*\w)", re.M)
_FILLERS = ("a", "an", "the", "for", "of", "python", "library", "write", "build", "make", "design", "that", "to")


def fitted_app(app: App, spec: str, *, as_package: bool = False) -> App:
    """The team's `app`, completed from the spec. With `as_package`, a command or a library is a folder."""
    shown = shown_app(app, spec, as_package=as_package)
    kind = app.kind or (shown and shown.kind)
    worded = _kind_worded_in(spec)
    if not app.kind and (not kind or (kind, worded) == ("web", "page")):
        kind = worded
    fitted = (shown or app).model_copy(update={"kind": kind})
    if _has_default_entry(fitted) and not shown:
        fitted = _usual_form(fitted, spec, as_package)
    return fitted.model_copy(update={"entry": checked_entry(fitted)})


def checked_entry(app: App) -> str:
    try:
        return safe_path(app.entry)
    except UnusableReply as error:
        raise UsageError(f"The app's entry file cannot be used. {error}") from error


def shown_app(app: App, spec: str, *, as_package: bool = False) -> App | None:
    """The app as the examples run it, if there are any."""
    examples, names = _examples_and_names(app, spec)
    entries = [entry for example in examples for entry in example.entries]
    lines = [entry.command for entry in entries]
    shown = _run_by_interpreter(app, lines, as_package)
    if not shown and _has_default_entry(app):
        shown = _run_by_interpreter(NODE, lines, as_package)
    if any(re.search(r"\bcurl .*(localhost|127\.0\.0\.1)", line) for line in lines):
        return (shown or app).model_copy(update={"kind": "web"})
    programs = Counter(p for line in lines for p in programs_of(line) if re.fullmatch(COMMAND_NAME, p))
    unknown = [] if shown else [p for p, _ in programs.most_common() if p not in STANDARD_PROGRAMS]
    command = app.command or next((p for p in [*programs.keys() & names, *unknown] if p != "uvicorn"), None)
    if command and command in programs:
        shown = _as_command(shown or app, command, as_package, is_entry_open=not shown and _has_default_entry(app))
    if shown:
        prints = any(invokes_app(entry.command, shown) and "".join(entry.output).strip() for entry in entries)
        return shown.model_copy(update={"kind": "terminal" if prints else _kind_worded_in(spec) or "terminal"})
    doctests = "\n".join(example.doctest for example in examples).strip()
    return _as_library(app, spec, _imported_name(doctests, spec), as_package) if doctests and app.is_python else None


def chosen_app(design: str) -> App | None:
    """The app that the designer chose, in a line such as `APP: page, index.html`."""
    if not (choice := _CHOICE.search(design)):
        return None
    kind, name = choice.groups()
    if kind == "command":
        is_name = re.fullmatch(COMMAND_NAME, name) and name not in STANDARD_PROGRAMS
        return _as_command(App(kind="terminal"), name, True, is_entry_open=True) if is_name else None
    if kind == "library":
        return App(kind="library", entry=f"{_module_name(re.split(r'[./]', name)[0])}/__init__.py")
    base = {"py": App(), "js": NODE, "html": PAGE if kind == "page" else None}.get(name.rpartition(".")[2])
    if not base or not re.fullmatch(r"\w[\w-]*\.\w+", name) or is_test_path(name):
        return None
    return base.model_copy(update={"kind": kind, "entry": PAGE.entry if base is PAGE else name})


def _as_command(app: App, name: str, as_package: bool, *, is_entry_open: bool) -> App:
    entry = _entry_of(_module_name(name), "__main__", as_package) if is_entry_open else app.entry
    return app.model_copy(update={"command": name, "entry": entry})


def _has_default_entry(app: App) -> bool:
    return app.entry == App().entry


def _examples_and_names(app: App, spec: str) -> tuple[list[Candidate], set[str]]:
    """Whatever could be an example of any kind of app, and the words that could be the name of its command."""
    parts = parts_of(spec)
    names = {"".join(groups) for groups in _NAMED.findall(prose_in(parts))}
    names.update(re.findall(r"[\w-]+", title_of(spec).lower())[:1])
    names -= {"python", "node", "the", "a", "an"}
    possible = [app.model_copy(update={"kind": "web"}), *([NODE] if _has_default_entry(app) else [])]

    def runs_app(line: str) -> bool:
        return any(invokes_app(line, other) for other in possible) or bool(names.intersection(programs_of(line)))

    return [found for found in candidates_in(parts, app.run_command, runs_app) if not found.problem], names


def _imported_name(doctests: str, spec: str) -> str | None:
    """The module of the app that `>>>` examples import. Of several, one that the title names is preferred."""
    modules = [name for name in imports_in(doctests) if name not in sys.stdlib_module_names]
    title = re.sub(r"[-_ ]", "", title_of(spec).lower())
    return min(modules, key=lambda name: name.replace("_", "") not in title, default=None)


def _run_by_interpreter(app: App, lines: list[str], as_package: bool) -> App | None:
    """The app with the entry file that a line such as `python tool.py` or `python -m tool` gives."""
    suffix = "." + app.entry.rpartition(".")[2]
    script = "\n".join(lines)
    for words in map(words_of, lines):
        for at in [at for at, word in enumerate(words) if is_interpreter(word, app)]:
            rest = [word for word in words[at + 1 :] if word == "-m" or not word.startswith("-")][:2]
            if len(rest) == 2 and rest[0] == "-m" and invokes_app(f"python -m {rest[1]}", app):
                if re.fullmatch(r"\w+", rest[1]) and rest[1] not in ("uvicorn", "flask"):
                    return app.model_copy(update={"entry": _entry_of(rest[1], "__main__", as_package)})
            elif rest and rest[0].endswith(suffix) and rest[0] not in TOOLS:
                name = re.sub(r"^(\.\.?/)+" if "cd " in script else r"^\./", "", rest[0])
                if not re.search(rf"(> *|cat ){re.escape(name)}", script):
                    return app.model_copy(update={"entry": name})
    plain = app.model_copy(update={"kind": None, "command": None})
    return app if any(invokes_app(line, plain) for line in lines) else None


def _usual_form(app: App, spec: str, as_package: bool) -> App:
    if app.command:
        return _as_command(app, app.command, as_package, is_entry_open=True)
    if app.kind == "page" and not affirms(_WORDS["web"], spec):
        return app.model_copy(update={"language": PAGE.language, "entry": PAGE.entry})
    return _as_library(app, spec, None, as_package) if app.kind == "library" else app


def _as_library(app: App, spec: str, name: str | None, as_package: bool) -> App:
    files = re.findall(r"(?<![\w/])([A-Za-z_]\w*+)\.py\b", spec)
    words = [word for word in re.findall(r"[a-z]\w*", title_of(spec).lower()) if word not in _FILLERS]
    name = name or next(iter(files), None) or _module_name("_".join(words[:2]))
    entry = _entry_of(name, "__init__", as_package and name not in files) if _has_default_entry(app) else app.entry
    return app.model_copy(update={"kind": "library", "entry": entry})


def _entry_of(module: str, stem: str, as_package: bool) -> str:
    return f"{module}/{stem}.py" if as_package else f"{module}.py"


def _module_name(name: str) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    is_taken = name in sys.stdlib_module_names or keyword.iskeyword(name) or name in ("pytest", "docs")
    is_usable = name[:1].isalpha() and not is_taken and not is_test_path(f"{name}/{name}.py")
    return name if is_usable else f"app_{name}".rstrip("_")


def _kind_worded_in(spec: str) -> AppKind | None:
    return next((kind for kind, words in _WORDS.items() if affirms(words, spec)), None)


def affirms(words: re.Pattern[str], spec: str) -> bool:
    """Whether the spec asks for what `words` match, and does not deny it, put it off or only make it an input."""
    for found in words.finditer(spec):
        before, after = spec[max(0, found.start() - 100) : found.start()], spec[found.end() : found.end() + 100]
        sentence = re.split(r"[.;\n] ?", before)[-1] + re.split(r"[.;\n]", after)[0]
        is_object = _OBJECT.search(before + "".join(re.findall(r"^an? ", found[0])))
        if not (_DENIAL.search(before) or _HEDGE.search(sentence) or is_object):
            return True
    return False
