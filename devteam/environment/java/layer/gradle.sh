#!/bin/sh
# `gradle` in the sandbox. The layer can be written only while it is made, and only then is there a network.
java=$DEVTEAM_LAYER/java
export JAVA_HOME="$java/home" GRADLE_USER_HOME="$java/gradle-home"
if [ ! -w "$java" ]; then
  # Gradle writes into its home even when it is offline. Large files are only linked, since the copy takes memory.
  GRADLE_USER_HOME=$TMPDIR/gradle-home
  if [ ! -d "$GRADLE_USER_HOME" ]; then
    cp -Rs "$java/gradle-home" "$GRADLE_USER_HOME"
    (cd "$java/gradle-home" && find . -name files-2.1 -prune -o -type f ! \( -name '*.jar' -size +500k \) \
      -exec cp --parents --remove-destination -t "$GRADLE_USER_HOME" {} +)
  fi
  set -- --offline "$@"
fi
. "$java/limits.sh"
exec "$java/tools/bin/gradle" "$@"
