# Installs packages from conda-forge into a folder of the layer, and prints their names and versions. The arguments are
# the folder, and the choices as JSON. If no choice fits a release, it installs and prints nothing.
set -e
export HOME=/tmp/devteam
python3 -m pip install --quiet --no-cache-dir --no-compile --target /tmp/devteam/rattler py-rattler >&2
PYTHONPATH=/tmp/devteam/rattler python3 - "$DEVTEAM_LAYER/$1" "$2" <<'END'
import asyncio, json, os, sys
import rattler
from rattler.exceptions import SolverError

prefix, choices = sys.argv[1:]
machine = rattler.VirtualPackage.detect()
for choice in json.loads(choices):
    solving = rattler.solve(["conda-forge"], choice["specs"], virtual_packages=machine, strategy=choice["strategy"])
    try:
        packages = asyncio.run(solving)
    except SolverError:
        continue
    asyncio.run(rattler.install(packages, prefix, show_progress=False))
    for package in packages:
        print(package.name.normalized, package.version, flush=True)
    break
os._exit(0)  # rattler's threads can crash an orderly exit.
END
rm -rf /tmp/devteam .devteam-certificates
