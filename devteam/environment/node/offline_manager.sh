# Makes the package manager in `$manager`, which has just installed the packages, fit to run without a network. Whatever
# version package.json names, a script, a test or a role that starts pnpm, Yarn or corepack then gets this one.
set -e
cd "$DEVTEAM_LAYER/bin"
program=$(readlink -f "$manager")
rm "$manager"
# Yarn gives scripts the Node.js that it runs on, which would pass by the `node` that asks runners for their results.
echo 'process.env.DEVTEAM_REAL_NODE = process.execPath; process.execPath = process.env.DEVTEAM_NODE' >../yarn_preload.cjs
case $manager in yarn) preload="--require $DEVTEAM_LAYER/yarn_preload.cjs" ;; *) preload= ;; esac

cat >"$manager" <<END
#!/bin/sh
# pnpm 9 and 10, then pnpm 11, then Yarn.
export npm_config_manage_package_manager_versions=false COREPACK_ENABLE_STRICT=0
export npm_config_package_manager_strict_version=false npm_config_verify_deps_before_run=false
export pnpm_config_pm_on_fail=ignore pnpm_config_runtime_on_fail=ignore pnpm_config_verify_deps_before_run=false
export YARN_IGNORE_PATH=1 SKIP_YARN_COREPACK_CHECK=1 YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0
export DEVTEAM_NODE="\$(command -v node)"
exec node $preload $program "\$@"
END
rm -f corepack
cat >corepack <<'END'
#!/bin/sh
case $1 in enable | disable | prepare | install) exit ;; esac
program=${1%%@*}
shift
exec "$program" "$@"
END
chmod 755 "$manager" corepack
