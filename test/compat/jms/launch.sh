# shellcheck shell=bash
# Sourced by the entry scripts. Needs a JDK (17 or later) and Debian's libactivemq-java.
# launch MAIN_CLASS SOURCE... -- ARG...   compiles into a temporary directory, runs, and cleans up.
launch() {
  local main=$1 sources=() classpath='' jar
  shift
  while [ "$1" != -- ]; do sources+=("$1"); shift; done
  shift
  for jar in activemq-client geronimo-jms_1.1_spec geronimo-j2ee-management-1.1-spec hawtbuf slf4j-api slf4j-nop; do
    jar=${JAVA_LIBS:-/usr/share/java}/$jar.jar
    [ -r "$jar" ] || { echo "missing $jar (apt-get install libactivemq-java)" >&2; exit 2; }
    classpath+=$jar:
  done
  classes=$(mktemp -d)
  trap 'rm -rf "$classes"' EXIT
  javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -proc:none -encoding UTF-8 \
    -cp "${classpath%:}" -d "$classes" "${sources[@]}"
  java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx512m -Dfile.encoding=UTF-8 \
    -cp "$classpath$classes" "$main" "$@"
}
