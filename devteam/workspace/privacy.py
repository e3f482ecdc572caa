"""Which of a commit's files are kept from models, from their commands and from the sandbox.

A file can be tracked although it is ignored. Some such files are fixtures, and some are secrets that were committed by
mistake. A file with a git filter, such as git-crypt's, is taken to be encrypted.
"""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from devteam.core.secrets import BLANK
from devteam.sandbox.protocol import File, Files, inside
from devteam.workspace.paths import SOURCE_SUFFIXES, is_secret_path, is_test_path
from devteam.workspace.repository import Repository, file_at

_SECRET_NAME = re.compile(
    r"(?i)secret|credential|passw|private|(\b|_)(keys?|tokens?|envs?)\b|id_rsa|local\.settings|\.docker/"
    r"|\.(pem|p12|pfx|(tf)?vars|tfstate|\w+(rc|env)(\.ya?ml)?)$"
)
_NO_SECRET = re.compile(
    r"(?i)(?<![a-z])(examples?|samples?|templates?|locales?|i18n|lang)(?![a-z])|\.(md|rst|html|lock)$"
)
_SECRET_KEY = (
    rb"""(?i)(passw|secret|token|credential|(?:api|access|private)[_-]?key|[_"](?:pass|pwd?|key|auth)\b)\w{0,30}+"""
)
_ASSIGNED_IN_DATA = re.compile(_SECRET_KEY + rb"""["']?[ \t]*+[:=>][ \t]*+["']?[^\s"'$<{(\[]{4}""")
_ASSIGNED_IN_CODE = re.compile(_SECRET_KEY + rb"""["'\]]{0,2}(?:: ?\w++)?[ \t]*+[:=,][ \t]*+b?["'][^\s"'$<{]{4}""")
_KEY_OR_LOGIN = re.compile(
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY|://[^\s/:@]{1,80}+:[^\s/@$<{]{1,200}+@|\b(?:sk[_-](?:live|proj|ant)|ghp_|AKIA)"
)
_KEY_STORES = (".p12", ".pfx", ".jks")
_KEY_OR_CIPHERTEXT = re.compile(rb"PRIVATE KEY-----(\s|\\n)*+[\w+/]|\A\$ANSIBLE_VAULT;|ENC\[AES256_GCM,")
_VALUE = re.compile(r"(?<!\\)(?:(?<=\\[nrt])|(?<![\w@.+-]))[\w@.+-]{3,}\w")  # Also after an escaped line break.
_STRING = re.compile(r"""'[^'\n]*'|"[^"\n]*\"""")
_SHORTEST_LINE = 12
_MOST_LINKS = 8


@dataclass(frozen=True)
class PrivateFiles:
    """The paths that are kept from each place. What is kept from the sandbox is kept from all of them."""

    from_prompts: frozenset[str] = frozenset()
    from_commands: frozenset[str] = frozenset()  # A role reads whatever its commands print.
    from_review: frozenset[str] = frozenset()  # A review reads ignored code, or a change could hide code that way.
    from_sandbox: frozenset[str] = frozenset()
    needed: tuple[str, ...] = ()  # The secret files that the code is likely to read.
    values: frozenset[str] = frozenset()  # Words that only ignored files hold, which a failing test may print.
    lines: frozenset[str] = frozenset()  # Lines that only ignored code holds, which a traceback may show.

    def blanked(self, output: str) -> str:
        if self.values:
            output = _VALUE.sub(lambda word: BLANK if word[0].lower() in self.values else word[0], output)
        if self.lines:
            output = "\n".join(BLANK if line.strip("> \t\r") in self.lines else line for line in output.split("\n"))
        return output


@lru_cache(maxsize=16)
def private_files(repository: Repository, commit: str | None) -> PrivateFiles:
    if not commit:
        return PrivateFiles()
    files = repository.files(commit)
    filters, ignored = repository.filters(commit, files), repository.ignored(files, commit)
    secret = {path for path in files if is_secret(path, files[path]) or filters.get(path, "lfs") != "lfs"}
    secret |= {path for path in ignored if _has_secret_name(path) or _holds_credentials(path, files[path])}
    secret |= _unmentioned(files, ignored)
    outside_tests = {path for path in ignored if not is_test_path(path)}
    data = {path for path in outside_tests if not path.endswith(SOURCE_SUFFIXES)}
    code = {path for path in ignored - secret if path.endswith(SOURCE_SUFFIXES)}
    quoted = {word for path in code for text in _STRING.findall(files[path].text or "") for word in _values_of(text)}
    return PrivateFiles(
        from_prompts=frozenset(secret | ignored),
        from_commands=frozenset(secret | outside_tests),
        from_review=frozenset(secret | data),
        from_sandbox=frozenset(secret),
        needed=tuple(sorted(path for path in secret if _is_read_by_code(path, files))),
        values=_only_in(data - secret, files, _values_of) | (_only_in(code, files, _values_of) & quoted),
        lines=_only_in(code, files, _lines_of),
    )


def kept_from_commands(repository: Repository, commit: str) -> frozenset[str]:
    return private_files(repository, commit).from_commands


def secrets_of_checkout(repository: Repository, commit: str | None, files: Files) -> dict[str, File]:
    """The files that the sandbox goes without, as the user's checkout of `files` has them.

    `commit` is the user's own. An encrypted file comes from the working tree, where git's filter has decrypted it.
    """
    withheld = private_files(repository, commit).from_sandbox
    secrets = {path: file for path, file in files.items() if path in withheld or is_secret_path(path)}
    for path, name in (repository.filters(commit, secrets) if secrets else {}).items():
        if name != "lfs":
            secrets[path] = file_at(repository.root / path) or secrets[path]
    for folder, inner, inner_commit in repository.checked_out_submodules(commit) if commit else ():
        inner_files = inner.files(inner_commit)
        hidden = {path: inner_files[path] for path in kept_from_commands(inner, inner_commit)}
        secrets |= inside(folder, hidden | secrets_of_checkout(inner, inner_commit, inner_files))
    return secrets


def is_secret(path: str, file: File) -> bool:
    """Whether a file is a secret or encrypted, even if nothing ignores it. Tests may have keys of their own."""
    if is_secret_path(path):
        return True
    if is_test_path(path) or (path.endswith(SOURCE_SUFFIXES) and not path.endswith(".sh")) or _NO_SECRET.search(path):
        return False
    if path.endswith(_KEY_STORES) or _KEY_OR_CIPHERTEXT.search(file.data):
        return True
    return _has_secret_name(path) and _holds_credentials(path, file)


def _has_secret_name(path: str) -> bool:
    return bool(_SECRET_NAME.search(path)) and not (is_test_path(path) and path.endswith(SOURCE_SUFFIXES))


def _holds_credentials(path: str, file: File) -> bool:
    assignment = _ASSIGNED_IN_CODE if path.endswith(SOURCE_SUFFIXES) and not path.endswith(".sh") else _ASSIGNED_IN_DATA
    return bool(assignment.search(file.data) or _KEY_OR_LOGIN.search(file.data))


def public_text(repository: Repository, commit: str | None, path: str) -> str | None:
    """The text that a prompt may show for a path. A link is followed only to a tracked file that is no secret."""
    files, private = repository.files(commit), private_files(repository, commit).from_prompts
    for _ in range(_MOST_LINKS):
        if path not in files or path in private:
            return None
        if not files[path].link:
            return files[path].text
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), files[path].data.decode(errors="replace")))
    return None


def _unmentioned(files: Files, ignored: set[str]) -> set[str]:
    """The ignored files, outside the tests, that no other file names."""
    if not (candidates := {path for path in ignored if not is_test_path(path)}):
        return set()
    others = (file.data for path, file in files.items() if path not in candidates and not path.endswith("ignore"))
    words = {word for data in others if b"\0" not in data for word in re.findall(rb"[\w-]+", data)}

    def is_mentioned(path: PurePosixPath) -> bool:
        names = (path.name.partition(".")[0], *path.parent.parts)
        return any(name.encode(errors="replace") in words for name in names)

    return {path for path in candidates if not is_mentioned(PurePosixPath(path))}


def _is_read_by_code(path: str, files: Files) -> bool:
    name = posixpath.basename(path)
    words = [name.removesuffix(".py").encode(errors="replace"), *([b"dotenv", b"environ.Env"] if "env" in name else [])]
    readers = (file for other, file in files.items() if other != path and other.endswith((*SOURCE_SUFFIXES, ".json")))
    return any(word in file.data for file in readers for word in words)


def _only_in(paths: set[str], files: Files, parts_of: Callable[[str], set[str]]) -> frozenset[str]:
    """The words or lines that the files at these paths hold, and no other file does."""
    parts = {part for path in paths for part in parts_of(files[path].text or "")}
    for path in files.keys() - paths if parts else ():
        parts -= parts_of(files[path].text or "")
    return frozenset(parts)


def _values_of(text: str) -> set[str]:
    """The words of a text that are worth blanking. A word by which a failure's cause is known is not."""
    return {value for value in _VALUE.findall(text.lower()) if not re.search("error|exception|traceback|module", value)}


def _lines_of(text: str) -> set[str]:
    return {line for line in map(str.strip, text.split("\n")) if len(line) >= _SHORTEST_LINE}
