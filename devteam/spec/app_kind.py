"""What kind of app a spec asks for. The team's `app` comes first, then the examples, the designer and the wording."""

import keyword
import re
import sys
from collections import Counter

from devteam.core.errors import UnusableReply, UsageError
from devteam.spec.examples.candidates import candidates_in
from devteam.spec.examples.doctests import imports_in
from devteam.spec.examples.markdown import parts_of, prose_in
from devteam.spec.reading import title_of
from devteam.spec.shell_syntax import STANDARD_PROGRAMS, TOOLS, invokes_app, is_interpreter, programs_of, words_of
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
    """`as_package` gives a command or a library a folder, and not a single module."""
    shown = shown_app(app, spec, as_package=as_package)
    kind = app.kind or (shown and shown.kind)
    worded = _kind_worded_in(spec)
    if not app.kind and (not kind or (kind, worded) == ("web", "page")):
        kind = worded
    fitted = (shown or app).model_copy(update={"kind": kind})
    if fitted.entry == App().entry and not shown:
        fitted = _usual_form(fitted, spec, as_package)
    return fitted.model_copy(update={"entry": checked_entry(fitted)})


def checked_entry(app: App) -> str:
    try:
        return safe_path(app.entry)
    except UnusableReply as error:
        raise UsageError(f"The app's entry file cannot be used. {error}") from error


def shown_app(app: App, spec: str, *, as_package: bool = False) -> App | None:
    """The app as the examples run it, if there are any."""
    parts = parts_of(spec)
    prose, title = prose_in(parts), title_of(spec)
    names = {"".join(groups) for groups in _NAMED.findall(prose)} | set(re.findall(r"[\w-]+", title.lower())[:1])
    names -= {"python", "node", "the", "a", "an"}
    ways = [app.model_copy(update={"kind": "web"}), *([NODE] if app.entry == App().entry else [])]

    def runs_app(line: str) -> bool:
        return any(invokes_app(line, way) for way in ways) or bool(names.intersection(programs_of(line)))

    found = [candidate for candidate in candidates_in(parts, app.run_command, runs_app) if not candidate.problem]
    entries = [entry for candidate in found for entry in candidate.entries]
    lines = [entry.command for entry in entries]
    shown = next(filter(None, (_by_interpreter(way, lines, as_package) for way in [app, *ways[1:]])), None)
    if any(re.search(r"\bcurl .*(localhost|127\.0\.0\.1)", line) for line in lines):
        return (shown or app).model_copy(update={"kind": "web"})
    programs = Counter(p for line in lines for p in programs_of(line) if re.fullmatch(COMMAND_NAME, p))
    others = [] if shown else [p for p, _ in programs.most_common() if p not in STANDARD_PROGRAMS]
    command = app.command or next((p for p in [*programs.keys() & names, *others] if p != "uvicorn"), None)
    if command and command in programs:
        shown = as_command(shown or app, command, as_package, is_entry_open=not shown and app.entry == App().entry)
    if shown and any(invokes_app(entry.command, shown) and "".join(entry.output).strip() for entry in entries):
        return shown.model_copy(update={"kind": "terminal"})
    doctests = "\n".join(candidate.doctest for candidate in found).strip()
    if doctests and app.is_python and not shown:
        own = [name for name in imports_in(doctests) if name not in sys.stdlib_module_names]
        name = next((name for name in own if name.replace("_", "") in re.sub(r"[-_ ]", "", title.lower())), None)
        return _as_library(app, spec, name or next(iter(own), None), as_package)
    return shown and shown.model_copy(update={"kind": _kind_worded_in(spec) or "terminal"})


def chosen_app(design: str) -> App | None:
    """From the designer's line, such as `APP: page, index.html`."""
    if not (choice := _CHOICE.search(design)):
        return None
    kind, name = choice.groups()
    if kind == "command":
        is_name = re.fullmatch(COMMAND_NAME, name) and name not in STANDARD_PROGRAMS
        return as_command(App(kind="terminal"), name, True, is_entry_open=True) if is_name else None
    if kind == "library":
        return App(kind="library", entry=f"{_module_name(re.split(r'[./]', name)[0])}/__init__.py")
    base = {"py": App(), "js": NODE, "html": PAGE if kind == "page" else None}.get(name.rpartition(".")[2])
    if not base or not re.fullmatch(r"\w[\w-]*\.\w+", name) or is_test_path(name):
        return None
    return base.model_copy(update={"kind": kind, "entry": PAGE.entry if base is PAGE else name})


def as_command(app: App, name: str, as_package: bool, *, is_entry_open: bool) -> App:
    entry = _entry_of(_module_name(name), "__main__", as_package) if is_entry_open else app.entry
    return app.model_copy(update={"command": name, "entry": entry})


def _by_interpreter(app: App, lines: list[str], as_package: bool) -> App | None:
    suffix, created = "." + app.entry.rpartition(".")[2], "\n".join(lines)
    for words in map(words_of, lines):
        for at in [at for at, word in enumerate(words) if is_interpreter(word, app)]:
            rest = [word for word in words[at + 1 :] if word == "-m" or not word.startswith("-")][:2]
            if len(rest) == 2 and rest[0] == "-m" and invokes_app(f"python -m {rest[1]}", app):
                if re.fullmatch(r"\w+", rest[1]) and rest[1] not in ("uvicorn", "flask"):
                    return app.model_copy(update={"entry": _entry_of(rest[1], "__main__", as_package)})
            elif rest and rest[0].endswith(suffix) and rest[0] not in TOOLS:
                name = re.sub(r"^(\.\.?/)+" if "cd " in created else r"^\./", "", rest[0])
                if not re.search(rf"(> *|cat ){re.escape(name)}", created):
                    return app.model_copy(update={"entry": name})
    plain = app.model_copy(update={"kind": None, "command": None})
    return app if any(invokes_app(line, plain) for line in lines) else None


def _usual_form(app: App, spec: str, as_package: bool) -> App:
    if app.command:
        return as_command(app, app.command, as_package, is_entry_open=True)
    if app.kind == "page" and not affirms(_WORDS["web"], spec):
        return app.model_copy(update={"language": PAGE.language, "entry": PAGE.entry})
    return _as_library(app, spec, None, as_package) if app.kind == "library" else app


def _as_library(app: App, spec: str, name: str | None, as_package: bool) -> App:
    files = re.findall(r"(?<![\w/])([A-Za-z_]\w*+)\.py\b", spec)
    words = [word for word in re.findall(r"[a-z]\w*", title_of(spec).lower()) if word not in _FILLERS]
    name = name or next(iter(files), None) or _module_name("_".join(words[:2]))
    entry = _entry_of(name, "__init__", as_package and name not in files) if app.entry == App().entry else app.entry
    return app.model_copy(update={"kind": "library", "entry": entry})


def _entry_of(module: str, stem: str, as_package: bool) -> str:
    return f"{module}/{stem}.py" if as_package else f"{module}.py"


def _module_name(name: str) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    is_taken = name in sys.stdlib_module_names or keyword.iskeyword(name) or name in ("pytest", "docs")
    return (
        f"app_{name}".rstrip("_") if is_taken or not name[:1].isalpha() or is_test_path(f"{name}/{name}.py") else name
    )


def _kind_worded_in(spec: str) -> AppKind | None:
    return next((kind for kind, words in _WORDS.items() if affirms(words, spec)), None)


def affirms(words: re.Pattern[str], spec: str) -> bool:
    """Not if it is denied, put off, or only what the app works on."""
    for found in words.finditer(spec):
        before, after = spec[max(0, found.start() - 100) : found.start()], spec[found.end() : found.end() + 100]
        sentence = re.split(r"[.;\n] ?", before)[-1] + re.split(r"[.;\n]", after)[0]
        is_object = _OBJECT.search(before + "".join(re.findall(r"^an? ", found[0])))
        if not (_DENIAL.search(before) or _HEDGE.search(sentence) or is_object):
            return True
    return False
