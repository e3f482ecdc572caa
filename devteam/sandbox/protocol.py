"""What every sandbox offers. Its own failures raise `Unavailable`; a program's failures are an `Outcome`."""

import io
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

OUTPUT_LIMIT = 1_000_000
FILE_LIMIT_MB = 64
PROCESS_LIMIT = 128


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool = False
    link: bool = False

    @property
    def text(self) -> str | None:
        """None for what a model should not read or rewrite."""
        if self.link or b"\0" in self.data:
            return None
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError:
            return self.data.decode("latin-1")


Files = Mapping[str, File]


@dataclass(frozen=True)
class Outcome:
    """`exceeded` says which limit ended the command, if one did."""

    exit_code: int
    stdout: str
    stderr: str
    exceeded: str | None = None


class Sandbox(Protocol):
    name: str

    def install(self, files: Files) -> None:
        """Adds read-only files under `$DEVTEAM_TOOLS`. Its `packages` folder is on Python's path."""

    def load(self, files: Files) -> None:
        """Ends every process, and leaves exactly these files in the working folder."""

    def run(self, command: str, seconds: float, output_limit: int = OUTPUT_LIMIT) -> Outcome:
        """Runs `sh -c command` with empty input. After a limit was exceeded, `load` must come next."""

    def close(self) -> None: ...


class Output:
    """Collects a command's two streams, up to a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.streams = (bytearray(), bytearray())

    @property
    def is_full(self) -> bool:
        return sum(map(len, self.streams)) > self._limit

    def outcome(self, exit_code: int | None, seconds: float) -> Outcome:
        """No exit code means that the command had to be ended."""
        stdout, stderr = (stream[: self._limit].decode(errors="replace") for stream in self.streams)
        exceeded = None
        if self.is_full:
            exceeded = f"printed more than {self._limit:,} bytes"
        elif exit_code is None:
            exceeded = f"did not end within {seconds:g} s"
        elif exit_code == 137:
            exceeded = "was killed, most likely for using too much memory"
        return Outcome(137 if exit_code is None else exit_code, stdout, stderr, exceeded)


def environment(work: str, tools: str, path: str) -> dict[str, str]:
    return {
        "PATH": path,
        "HOME": f"{work}/tmp",
        "TMPDIR": f"{work}/tmp",
        "DISPLAY": ":99",
        "LANG": "C.UTF-8",
        "DEVTEAM_TOOLS": tools,
        "PYTHONPATH": f"{tools}/packages",
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
        "SDL_AUDIODRIVER": "dummy",
        "OPENBLAS_NUM_THREADS": "1",
    }


def pack(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive:
        for path, file in files.items():
            entry = tarfile.TarInfo(path)
            entry.mode, entry.mtime = 0o755 if file.executable else 0o644, 10**9
            if file.link:
                entry.type, entry.linkname = tarfile.SYMTYPE, file.data.decode(errors="surrogateescape")
            else:
                entry.size = len(file.data)
            archive.addfile(entry, io.BytesIO(file.data))
    return buffer.getvalue()
