# Installs Node.js from conda-forge into the layer, and prints its version. The arguments are pairs of a solver's strategy
# and a version spec, in order of preference. If none fits a release, it installs and prints nothing.
set -e
mkdir -p /tmp/devteam
export SSL_CERT_FILE=/tmp/devteam/certificates
cat /etc/ssl/certs/ca-certificates.crt $NODE_EXTRA_CA_CERTS >"$SSL_CERT_FILE"
prefix=$DEVTEAM_LAYER/nodejs
python3 -m pip install --quiet --no-cache-dir --no-compile --target /tmp/devteam/rattler py-rattler >&2
PYTHONPATH=/tmp/devteam/rattler python3 - "$prefix" "$@" >&2 <<'END'
import asyncio, os, sys
import rattler
from rattler.exceptions import SolverError

prefix, *choices = sys.argv[1:]
machine = rattler.VirtualPackage.detect()
for strategy, spec in zip(choices[::2], choices[1::2]):
    solving = rattler.solve(["conda-forge"], [f"nodejs {spec}"], virtual_packages=machine, strategy=strategy)
    try:
        packages = asyncio.run(solving)
    except SolverError:
        continue
    asyncio.run(rattler.install(packages, prefix, show_progress=False))
    break
os._exit(0)  # rattler's threads can crash an orderly exit.
END
rm -rf /tmp/devteam .devteam-certificates "$prefix/include" "$prefix/share" "$prefix"/lib/*.a
if [ -x "$prefix/bin/node" ]; then
  mkdir -p "$DEVTEAM_LAYER/bin"
  ln -s "$prefix/bin/node" "$prefix/bin/npm" "$prefix/bin/npx" "$DEVTEAM_LAYER/bin/"
  "$prefix/bin/node" --version
fi
