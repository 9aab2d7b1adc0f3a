// Package maven fetches pinned Java libraries with Maven, and runs programs and ActiveMQ brokers on
// them, for tests and benchmarks. It needs mvn and a JDK. What it resolves and compiles is kept in
// the user's cache directory, so only the first run is slow.
package maven

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/peers"
)

// The releases of ActiveMQ that stand for what people run today.
const (
	Version6 = "6.3.3"
	Version5 = "5.19.9"
)

// Artifacts that many tests need, as ClassPath takes them.
const (
	Client6 = "org.apache.activemq:activemq-client:" + Version6 // jakarta.jms
	Client5 = "org.apache.activemq:activemq-client:" + Version5 // javax.jms
	Quiet   = "org.slf4j:slf4j-nop:2.0.17"                      // drops the libraries' logs
	Logging = "org.slf4j:slf4j-simple:2.0.17"                   // prints them
)

const dependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"

// quickStart tunes a JVM to start quickly rather than to run fast.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m", "-Dfile.encoding=UTF-8"}

// ClassPath returns the jars of the artifacts, each GROUP:NAME:VERSION, and of all that they depend on.
func ClassPath(t testing.TB, artifacts ...string) string {
	t.Helper()
	file := cached(t, "path", artifacts...)
	if path, err := os.ReadFile(file); err == nil && allExist(string(path)) {
		return string(path)
	}
	work := scratch(t, file)
	must(t, os.WriteFile(filepath.Join(work, "pom.xml"), project(t, artifacts), 0o600))
	mvn(t, work, "build-classpath", "-Dmdep.outputFile=path")
	must(t, os.Rename(filepath.Join(work, "path"), file))
	path, err := os.ReadFile(file)
	must(t, err)
	return string(path)
}

func mvn(t testing.TB, dir, goal string, options ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "mvn", append([]string{"--batch-mode", "--quiet", dependencyPlugin + ":" + goal}, options...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+strings.Join(quickStart, " "))
	run(t, cmd)
}

func project(t testing.TB, artifacts []string) []byte {
	t.Helper()
	pom := []byte("<project><modelVersion>4.0.0</modelVersion><groupId>ferry</groupId><artifactId>test</artifactId><version>1</version><dependencies>")
	for _, artifact := range artifacts {
		part := strings.Split(artifact, ":")
		if len(part) != 3 {
			t.Fatalf("%q is not GROUP:NAME:VERSION", artifact)
		}
		pom = fmt.Appendf(pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", part[0], part[1], part[2])
	}
	return append(pom, "</dependencies></project>"...)
}

func allExist(classPath string) bool {
	for _, jar := range filepath.SplitList(classPath) {
		if _, err := os.Stat(jar); err != nil {
			return false
		}
	}
	return true
}

// Compile compiles the Java files that the patterns match, and returns classPath with their classes added.
// Sources may name javax.jms or jakarta.jms, and are compiled for the one that classPath has.
func Compile(t testing.TB, classPath string, patterns ...string) string {
	t.Helper()
	var names, texts []string
	for _, pattern := range patterns {
		files, err := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Fatalf("no file matches %s (%v)", pattern, err)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			names, texts = append(names, filepath.Base(file)), append(texts, string(text))
		}
	}
	classes := cached(t, "classes", append(texts, classPath)...)
	if _, err := os.Stat(classes); err != nil {
		work := scratch(t, classes)
		for i, text := range texts {
			if strings.Contains(classPath, "jakarta.jms-api-3") {
				text = strings.ReplaceAll(text, "javax.jms.", "jakarta.jms.")
			} else {
				text = strings.ReplaceAll(text, "jakarta.jms.", "javax.jms.")
			}
			must(t, os.WriteFile(filepath.Join(work, names[i]), []byte(text), 0o600))
		}
		options := []string{"-J" + quickStart[0], "-J" + quickStart[1], "-proc:none", "-parameters", "-encoding", "UTF-8", "-cp", classPath, "-d", "classes"}
		cmd := exec.CommandContext(t.Context(), "javac", append(options, names...)...)
		cmd.Dir = work
		run(t, cmd)
		if err := os.Rename(filepath.Join(work, "classes"), classes); !os.IsExist(err) { // another test may have been quicker
			must(t, err)
		}
	}
	return classes + string(os.PathListSeparator) + classPath
}

// Java starts a main class, or a program that is one source file. Options for the JVM may come before it.
func Java(t testing.TB, classPath string, mainAndArgs ...string) *peers.Program {
	t.Helper()
	return peers.Start(t, "java", javaArgs(classPath, mainAndArgs...)...)
}

func javaArgs(classPath string, rest ...string) []string {
	return append(append([]string{"-cp", classPath}, quickStart...), rest...)
}

// cached returns the place in the cache for what is made from the inputs.
func cached(t testing.TB, kind string, inputs ...string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "ferry-test", "maven")
	must(t, os.MkdirAll(dir, 0o700))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return filepath.Join(dir, fmt.Sprintf("%s-%x", kind, sum[:8]))
}

// scratch returns a directory from which a result can be renamed to target, so that tests that run
// at once never see half of one.
func scratch(t testing.TB, target string) string {
	t.Helper()
	dir, err := os.MkdirTemp(filepath.Dir(target), "work")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Args[0], err, output)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
