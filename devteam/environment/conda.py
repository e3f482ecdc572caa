"""Installs compilers and interpreters from conda-forge into a layer, at the versions that a project asks for."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from devteam.core.errors import NotPrepared
from devteam.environment.network import TRUST_CERTIFICATES, certificates, users_variables
from devteam.sandbox.protocol import LayerBuilder

INSTALL_SCRIPT = Path(__file__).with_name("install_conda.sh").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Choice:
    """Packages to install together, such as `("openjdk 17.*", "maven")`, and which of the fitting versions to take."""

    specs: tuple[str, ...]
    strategy: Literal["highest", "lowest-direct"] = "highest"


def install_from_conda(builder: LayerBuilder, folder: str, choices: Sequence[Choice], shown: str) -> dict[str, str]:
    """Installs the first choice that conda-forge has into `$DEVTEAM_LAYER/FOLDER`, and gives its versions by name.

    The result is empty if no choice fits a release. `shown` names what is fetched, for the user.
    """
    arguments = shlex.join([folder, json.dumps(list(map(asdict, choices)))])
    outcome = builder.run(
        f"set -- {arguments}\n{TRUST_CERTIFICATES}{INSTALL_SCRIPT}", certificates(), users_variables()
    )
    if outcome.exit_code:
        raise NotPrepared(
            f"Cannot fetch {shown} from conda-forge:\n{outcome.ending}\n"
            "Check the network, or give an --image that has it."
        )
    return dict(line.split() for line in outcome.stdout.splitlines())


def finish_install(builder: LayerBuilder, folder: str, programs: Sequence[str], unneeded: Sequence[str] = ()) -> None:
    """Puts programs of the folder's `bin` on the path, and deletes what the `unneeded` globs match in the folder."""
    script = f'set -e; cd "$DEVTEAM_LAYER"; mkdir -p bin; (cd {folder} && rm -rf {" ".join(unneeded)})\n'
    script += "".join(f'ln -sf "$PWD/{folder}/bin/{program}" bin/\n' for program in programs)
    if (outcome := builder.run(script, {}, {})).exit_code:
        raise NotPrepared(f"Cannot store {folder} in the environment:\n{outcome.ending}")
