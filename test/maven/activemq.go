package maven

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
)

var brokerArtifacts = []string{
	"org.apache.activemq:activemq-spring:" + Version6,
	"org.apache.activemq:activemq-kahadb-store:" + Version6,
	"org.apache.activemq:activemq-stomp:" + Version6,
	"org.apache.activemq:activemq-mqtt:" + Version6,
	"org.apache.activemq:activemq-amqp:" + Version6,
	"org.springframework:spring-context:7.0.9",
	Logging,
}

// debianClassPath holds the ActiveMQ 5.17 of Debian's activemq package.
const debianClassPath = "/usr/share/activemq/lib/*:/usr/share/activemq/lib/optional/*"

// Options describes an ActiveMQ broker. The zero value is 6.x with OpenWire and STOMP connectors.
type Options struct {
	XML       string            // the text of activemq.xml; its transport connectors are moved to free loopback ports
	Files     map[string]string // further files beside it, in ${activemq.conf}, by name
	Debian    bool              // run Debian's 5.17 instead of 6.x
	Web       string            // run the whole distribution instead, with its web server on this HOST:PORT if XML imports jetty.xml
	Artifacts []string          // further libraries for 6.x
	JVM       []string          // further options for the JVM, such as -Dname=value
}

// XML returns an activemq.xml whose broker element has the given attributes and children.
// It adds an OpenWire and a STOMP connector unless the children have connectors of their own.
func XML(attributes, children string) string {
	if !strings.Contains(children, "<transportConnectors") {
		children += `<transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:61616"/>
      <transportConnector name="stomp" uri="stomp://127.0.0.1:61613"/>
    </transportConnectors>`
	}
	return `<beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
  http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" ` + attributes + `>
    ` + children + `
  </broker>
</beans>
`
}

// Broker is a real ActiveMQ process, which ends with the test.
type Broker struct {
	Address   string            // the HOST:PORT of its first connector
	Addresses map[string]string // that of the first connector of each scheme: "tcp", "stomp", "amqp" and so on
	Dir       string            // holds activemq.xml, the data and the log

	t      testing.TB
	args   []string
	cmd    *exec.Cmd
	stdin  io.Closer
	exited chan struct{}
}

// ActiveMQ starts a broker with an empty store, and returns once it serves.
func ActiveMQ(t testing.TB, options Options) *Broker {
	t.Helper()
	b := NewActiveMQ(t, options)
	b.Start()
	return b
}

var connectorURI = regexp.MustCompile(`(<transportConnector\s[^>]*?\buri\s*=\s*["'])([\w+]+)://[^?"']*`)

// NewActiveMQ lays a broker out without starting it, for a test that must first know its addresses.
func NewActiveMQ(t testing.TB, options Options) *Broker {
	t.Helper()
	b := &Broker{t: t, Dir: t.TempDir(), Addresses: map[string]string{}}
	xml := connectorURI.ReplaceAllStringFunc(cmp.Or(options.XML, XML(`useJmx="false" schedulerSupport="true"`, "")), func(connector string) string {
		part, address := connectorURI.FindStringSubmatch(connector), harness.Address(t)
		b.Address, b.Addresses[part[2]] = cmp.Or(b.Address, address), cmp.Or(b.Addresses[part[2]], address)
		return part[1] + part[2] + "://" + address
	})
	must(t, os.WriteFile(filepath.Join(b.Dir, "activemq.xml"), []byte(xml), 0o600))
	for name, text := range options.Files {
		must(t, os.WriteFile(filepath.Join(b.Dir, name), []byte(text), 0o600))
	}
	classPath := debianClassPath
	home := b.Dir
	switch {
	case options.Web != "":
		home = distribution(t)
		classPath, options.JVM = setUpWeb(t, home, b.Dir, options.Web), append(options.JVM, "-Djolokia.conf=file:"+filepath.Join(home, "conf", "jolokia-access.xml"))
	case !options.Debian:
		classPath = ClassPath(t, slices.Concat(brokerArtifacts, options.Artifacts)...)
	}
	classPath = Compile(t, classPath, filepath.Join(harness.Root(), "test", "maven", "RunBroker.java")) + string(os.PathListSeparator) + b.Dir
	b.args = append(javaArgs(classPath, options.JVM...), "-Dactivemq.home="+home)
	for _, name := range []string{"base", "conf", "data"} {
		b.args = append(b.args, "-Dactivemq."+name+"="+b.Dir)
	}
	b.args = append(b.args, "RunBroker", "xbean:file:"+filepath.Join(b.Dir, "activemq.xml"))
	t.Cleanup(func() {
		b.Kill()
		if log := b.Log(); t.Failed() {
			t.Logf("the log of ActiveMQ ends:\n%s", log[max(0, len(log)-8<<10):])
		}
	})
	return b
}

// Start starts the broker on the data that it has, and returns once it serves.
func (b *Broker) Start() {
	b.t.Helper()
	log, err := os.Create(filepath.Join(b.Dir, "output.log"))
	must(b.t, err)
	defer log.Close()
	cmd, exited := exec.Command("java", b.args...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.Dir, log, log
	b.stdin, err = cmd.StdinPipe()
	must(b.t, errors.Join(err, cmd.Start()))
	b.cmd, b.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log says why it ended
	}()
	for overdue := time.After(5 * harness.Patience); !strings.Contains(b.Log(), "the broker serves"); {
		select {
		case <-exited:
			b.t.Fatal("ActiveMQ did not start")
		case <-overdue:
			b.t.Fatal("ActiveMQ is still starting")
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Kill ends the process with SIGKILL, if it runs, and waits until it is gone.
func (b *Broker) Kill() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		<-b.exited
	}
}

// Stop shuts the broker down in good order.
func (b *Broker) Stop() {
	_ = b.stdin.Close()
	<-b.exited
}

// Log returns what the latest process has written.
func (b *Broker) Log() string {
	log, _ := os.ReadFile(filepath.Join(b.Dir, "output.log"))
	return string(log)
}
