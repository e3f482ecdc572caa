# Runs a command that starts Maven or Gradle, and writes one report for reports.py. It fails if any test does.
# The arguments are the command, and the name of the tool if the command is devteam's own.
. "$DEVTEAM_TOOLS/checks/java/limits.sh"
log=$TMPDIR/java.log began=$TMPDIR/java-began first=$TMPDIR/java-first reports=$TMPDIR/java-reports

# Maven goes by file times, and keeps the classes of deleted sources. So what an earlier run compiled is removed.
if [ -e "$first" ]; then find "$DEVTEAM_ROOT" -name '*.class' -newer "$first" -exec rm -f {} +; else : >"$first"; fi
# The classes of the wanted files, with those nested in them, as in `CalcTest,CalcTest$*`.
DEVTEAM_CLASSES=$(printf '%s\n' "$DEVTEAM_ONLY" | while IFS= read -r file; do
  [ -f "$file" ] || continue
  name=${file##*/}
  echo "${name%.*}"
  sed -nE 's/^([a-z]+ +)*class +([^ {(<:]+).*/\2/p' "$file"
done | tr -d '\r' | sort -u | sed 's/.*/&,&$*/' | paste -sd , -)
export DEVTEAM_CLASSES

: >"$began"
sleep 0.02 2>/dev/null
sh -c "$1" >"$log" 2>&1
status=$?
tail -c 20000 "$log"

# TestNG writes each result a second time, into junitreports.
find "$PWD" -name junitreports -prune -o -name resources -prune -o -name test-classes -prune -o \
  -type f -name 'TEST-*.xml' -newer "$began" -print | sort >"$reports"
ended='The forked VM terminated|There was a timeout|error in the forked process|The test JVM of .* ended'
if [ -n "$2" ] && grep -qE "$ended" "$log"; then status=1; fi

mark=devteam-java-part
{
  printf '%s exit %s\n%s tool %s\n%s wanted\n%s\n' $mark $status $mark "$2" $mark "$DEVTEAM_ONLY"
  echo $mark sources
  find "$PWD" -type f \( -name '*.java' -o -name '*.kt' -o -name '*.groovy' -o -name '*.scala' \) \
    ! -path '*/src/main/*' ! -path '*/src/*/resources/*' ! -newer "$began" -exec grep -aHoE \
    '^[^*/"]*\b(package|class|record) +[^ {(<:;]+|^\s*@(\w+\.)*(\w*Test|TestFactory)\b|extends +\w*(Test|TestCase)\b' {} +
  echo $mark log
  head -c 5000000 "$log"
  while IFS= read -r report; do
    printf '\n%s xml %s\n' $mark "$report"
    cat "$report"
    if [ -n "$2" ] && grep -qE '<testsuite [^>]*(failures|errors)="[1-9]' "$report"; then status=1; fi
  done <"$reports"
  printf '\n%s end\n' $mark
} >"$DEVTEAM_REPORTS/tests.jvm"
# The user's own command may report in another way.
if [ -z "$2" ] && [ ! -s "$reports" ] && [ $status = 0 ]; then rm "$DEVTEAM_REPORTS/tests.jvm"; fi
exit $status
