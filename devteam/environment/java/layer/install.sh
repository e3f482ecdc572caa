# Ends the installation: puts the commands on the path, and has the JDK trust the certificates in $SSL_CERT_FILE.
set -e
cd "$DEVTEAM_LAYER/java"
home_of() { dirname "$(dirname "$(readlink -f "$1/bin/javac")")"; }
ln -s "$(home_of tools)" home

for tool in mvn gradle; do
  if [ -e "tools/bin/$tool" ]; then install -m 755 "$tool.sh" "../bin/$tool"; fi
done

toolchains=
for folder in jdk-*; do
  if [ -d "$folder" ]; then toolchains=$toolchains,$(home_of "$folder"); fi
done
mkdir -p gradle-home/init.d repository
mv mirror.gradle gradle-home/init.d
mv gradle.properties gradle-home
cat >>gradle-home/gradle.properties <<END
org.gradle.java.installations.paths=$PWD/home$toolchains
org.gradle.java.installations.auto-download=false
END

home/bin/javac -d /tmp/devteam Trust.java
home/bin/java -cp /tmp/devteam Trust "$SSL_CERT_FILE" "$(find home/ -name cacerts | head -n 1)"
rm -rf /tmp/devteam "$OLDPWD/.devteam-certificates"
