# Fits Maven and Gradle to the sandbox. A JVM sizes its threads by the host's cores, and a build may ask for any heap.
small="-XX:+IgnoreUnrecognizedVMOptions -XX:ActiveProcessorCount=2 -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
small="$small -XX:MaxRAMPercentage=40 -Duser.home=$HOME"
export MAVEN_OPTS="$MAVEN_OPTS $small"
export GRADLE_OPTS="$GRADLE_OPTS $small -Dorg.gradle.daemon=false -Dorg.gradle.workers.max=1 -Dorg.gradle.vfs.watch=false"
GRADLE_OPTS="$GRADLE_OPTS -Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process"
GRADLE_OPTS="$GRADLE_OPTS '-Dorg.gradle.jvmargs=$small -Dfile.encoding=UTF-8$(
  # Of the project's own options, only those that open the JDK's modules are kept.
  folder=$PWD
  while [ -n "$folder" ]; do cat "$folder/gradle.properties" 2>/dev/null; folder=${folder%/*}; done |
    sed -n '/^ *#/!p' | grep -oE -e '--add-(opens|exports)[= ][A-Za-z0-9./=-]+' | sed 's/^/ /' | tr -d '\n'
)'"
