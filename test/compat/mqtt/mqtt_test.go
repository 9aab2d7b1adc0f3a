//go:build external

package mqtt_test

import (
	"net"
	"os/exec"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

func TestPahoForPython(t *testing.T) {
	leader := harness.Start(t, harness.Options{}).Leader()
	output, err := exec.CommandContext(t.Context(), "./run", leader.Address).CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatalf("the suite, which needs python3-paho-mqtt, failed: %v", err)
	}
}

func TestMosquittoClients(t *testing.T) {
	host, port, err := net.SplitHostPort(harness.Start(t, harness.Options{}).Leader().Address)
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []string{"mqttv31", "mqttv311", "mqttv5"} {
		run := func(program string, args ...string) string {
			t.Helper()
			args = append(args, "-h", host, "-p", port, "-V", version, "-q", "2", "-t", version+"/a.b")
			return harness.Finish(exec.CommandContext(t.Context(), program, args...)).Output(t)
		}
		run("mosquitto_sub", "-c", "-i", version, "-E")
		run("mosquitto_pub", "-m", "queued")
		run("mosquitto_pub", "-m", "retained", "-r")
		if got, want := run("mosquitto_sub", "-c", "-i", version, "-C", "2", "-F", "%q %r %p"), "2 0 queued\n2 0 retained\n"; got != want {
			t.Errorf("%s: the session got %q, want %q", version, got, want)
		}
		if got, want := run("mosquitto_sub", "-C", "1", "-F", "%t %r %p"), version+"/a.b 1 retained\n"; got != want {
			t.Errorf("%s: a newcomer got %q, want %q", version, got, want)
		}
	}
}
