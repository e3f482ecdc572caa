"""Each command runs in a shell of its own, so what one leaves for the next is written into that one."""

import re
from collections.abc import Iterable

from devteam.spec.sessions import Command
from devteam.spec.shell_syntax import shell_words, unquoted

_STATUS = re.compile(r"(echo )?(\$\?|\$LASTEXITCODE|%ERRORLEVEL%|\"\$\?\"|\$status)", re.IGNORECASE)
_POWERSHELL_VARIABLE = re.compile(r"^\$env:(\w++) *= *")
_ASSIGNMENT = re.compile(r"(export )?([A-Za-z_]\w*+)=(.*)", re.DOTALL)
_LONGEST_STATE = 2_000


def with_shell_state(commands: Iterable[Command]) -> list[Command]:
    """`cd`, `export` and variables last through the block, and `$?` is the status of the command before."""
    done: list[Command] = []
    state = ""
    for command in commands:
        line = _POWERSHELL_VARIABLE.sub(r"export \1=", command.line)
        if done and _STATUS.fullmatch(line) and command.stdout.strip().isdecimal():
            done[-1].exit_code = int(command.stdout.strip()[:4])
        elif done and "$?" in line and line.startswith(("echo ", "printf ", "test ", "[ ")) and ";" not in line:
            before = done.pop()
            stdout = "\n".join(filter(None, [before.stdout, command.stdout]))
            done.append(Command(line=f"{before.line}\n{line}", stdout=stdout, exit_code=command.exit_code))
        elif (kept := _ASSIGNMENT.fullmatch(line)) and kept[3].lstrip('"').startswith("$(") and line[-1] in ')"':
            # It must not be worked out a second time.
            place = f'"$TMPDIR/.{kept[2]}"'
            done.append(command.model_copy(update={"line": f'{state}{line} && printf %s "${kept[2]}" >{place}'}))
            state += f"{kept[1] or ''}{kept[2]}=$(cat {place}); "
        else:
            parts = re.split(r" && |; ", line) if "\n" not in line else [line]
            lasting = [part for part in parts if _lasts(part)] if all(map(shell_words, parts)) else []
            if lasting != parts or command.outcome:
                done.append(command.model_copy(update={"line": state + line}))
            state += "".join(f"{part}; " for part in lasting if len(state) < _LONGEST_STATE)
    return done


def _lasts(part: str) -> bool:
    bare = unquoted(part)
    is_plain = not re.search(r"[|&;<>()\n]", bare) and "#" not in part
    return is_plain and bool(re.fullmatch(r"(cd|export|unset) .+|[A-Za-z_]\w*+=\S*+", bare))
