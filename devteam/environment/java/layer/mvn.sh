#!/bin/sh
# `mvn` in the sandbox. The layer can be written only while it is made, and only then is there a network.
java=$DEVTEAM_LAYER/java
. "$java/limits.sh"
[ -w "$java" ] || set -- --offline "$@"
JAVA_HOME=$java/home exec "$java/tools/bin/mvn" --batch-mode --settings "${DEVTEAM_SETTINGS:-$java/settings.xml}" "$@"
