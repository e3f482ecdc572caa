# The steps of a fetch, for fetch.py. Each takes the folder of a build.
PATH=$DEVTEAM_LAYER/bin:$PATH
log=/tmp/devteam/log
mkdir -p /tmp/devteam

# Only a download that fails is an error here. Any other fault of the build shows when its tests run.
maven() (
  cd "$1" || exit
  set -- --fail-never -Dtest=ProbeTest -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false \
    -Dmaven.test.failure.ignore=true -Dmaven.compiler.failOnError=false -Dmaven.gitcommitid.skip=true test
  mvn "$@" >"$log" 2>&1
  # A linter that objects to the empty classes keeps the later plugins from running.
  if grep -q 'Failed to execute goal' "$log"; then
    mvn "$@" -Dcheckstyle.skip -Dspotless.check.skip -Dspotless.apply.skip -Dlicense.skip -Drat.skip -Denforcer.skip \
      -Dfmt.skip -Dformatter.skip -Dspring-javaformat.skip -Dpmd.skip -Dspotbugs.skip >"$log" 2>&1
  fi
  # So does any other plugin that misses the sources. These goals still fetch what the tests need.
  if grep -q 'Failed to execute goal' "$log"; then
    for goals in resources:resources resources:testResources 'compiler:compile compiler:testCompile surefire:test'; do
      mvn "$1" "$2" "$3" "$4" "$5" "$6" $goals >/dev/null 2>&1
    done
  fi
  # The project's linters run offline later. If their plugins cannot be had, they are then named as not run.
  if grep -q maven-checkstyle-plugin pom.xml; then mvn --fail-never checkstyle:check >/dev/null 2>&1; fi
  if grep -q spotless-maven-plugin pom.xml; then mvn --fail-never spotless:check >/dev/null 2>&1; fi
  # After another fault, a module may only miss the one that was not built.
  unresolved='not be resolved|not resolve|Non-resolvable|Unresolveable|Error resolving version'
  grep -m 1 -A 3 -E "^\[(ERROR|FATAL)\].*($unresolved|Failed to execute goal)" "$log" >/tmp/devteam/first
  head -n 1 /tmp/devteam/first | grep -qE "$unresolved" || refuse_broken_downloads
  head -c 850 /tmp/devteam/first >&2
  exit 1
)

# Exits. A download that broke off must not leave a gap in the cached layer.
refuse_broken_downloads() {
  grep -m 1 '^\[ERROR\].*not transfer' "$log" | head -c 850 | grep . >&2 && exit 1
  exit 0
}

# With no sources and no test phase, no class of a dependency is loaded. What is missing shows when the tests run.
maven_added() (
  cd "$1" && DEVTEAM_SETTINGS=$DEVTEAM_LAYER/java/one-repository.xml mvn --fail-never test-compile >"$log" 2>&1
  refuse_broken_downloads
)

gradle_with() (
  cd "$1" || exit
  DEVTEAM_ADDED=$2 gradle --init-script "$DEVTEAM_LAYER/java/fetch.gradle" -Dorg.gradle.configuration-cache=false \
    -Dorg.gradle.unsafe.configuration-cache=false --continue devteamFetch >"$log" 2>&1 && exit
  sed -n '/What went wrong/,/^\* Try/p' "$log" | grep . | head -c 850 | grep . >&2 || tail -n 20 "$log" >&2
  exit 1
)

# The arguments are the exit code and the folder to delete.
end() {
  rm -rf "$2" "$DEVTEAM_LAYER"/java/gradle-home/daemon "$HOME/.m2" "$HOME/.kotlin"
  # These record where each file came from, and which downloads failed. Offline, they only hide files that are there.
  find "$DEVTEAM_LAYER/java/repository" \( -name _remote.repositories -o -name '*.lastUpdated' \) -exec rm {} +
  exit "$1"
}
