//go:build external && linux

package deploy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ferrymq/ferry/test/harness"
)

const secret = "a-secret-for-these-tests"

// A deployment is what one of the files in deploy would run.
type deployment struct {
	machines       []string
	domain, search string
	admin          string // how a client names the first machine
	config         string // the start of the config file
	// start returns the variables and the arguments of a machine's ferry.
	start func(machine string) (environment, args []string)
}

func imageEnvironment() []string {
	return regexp.MustCompile(`FERRY_\w+=\S+`).FindAllString(read("Dockerfile"), -1)
}

func systemd() deployment {
	command := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)`).FindStringSubmatch(read("ferry.service"))[1]
	return deployment{
		machines: []string{"mq1", "mq2", "mq3"}, domain: "site.test", search: "site.test", admin: "mq1", config: read("ferry.toml"),
		start: func(machine string) (_, args []string) {
			return nil, strings.Fields(strings.ReplaceAll(command, "%l", machine))
		},
	}
}

func compose() deployment {
	var file struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	must(0, yaml.Unmarshal([]byte(read("compose.yaml")), &file))
	return deployment{
		machines: []string{"ferry1", "ferry2", "ferry3"}, domain: "compose.test", search: "compose.test", admin: "ferry1",
		start: func(machine string) (environment, args []string) {
			environment = imageEnvironment()
			for name, value := range file.Services[machine].Environment {
				environment = append(environment, name+"="+os.Expand(value, func(string) string { return secret }))
			}
			return environment, file.Services[machine].Command
		},
	}
}

func kubernetes() deployment {
	var set struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	documents := strings.Split(read("kubernetes.yaml"), "\n---\n")
	must(0, yaml.Unmarshal([]byte(documents[len(documents)-1]), &set))
	return deployment{
		machines: []string{"ferry-0", "ferry-1", "ferry-2"}, admin: "ferry-0.ferry",
		domain: "ferry.shop.svc.cluster.test", search: "shop.svc.cluster.test svc.cluster.test cluster.test",
		start: func(machine string) (environment, args []string) {
			command := strings.Join(set.Spec.Template.Spec.Containers[0].Args, " ")
			return imageEnvironment(), strings.Fields(strings.NewReplacer("$(POD)", machine, "$(NAMESPACE)", "shop").Replace(command))
		},
	}
}

// A site is a deployment at work in a network.
type site struct {
	deployment
	*network
	dir       string
	processes map[string]*exec.Cmd
}

// localise moves the usual paths into the machine's own directory.
func (s *site) localise(machine, text string) string {
	return strings.NewReplacer("/etc/ferry", filepath.Join(s.dir, machine), "/var/lib/ferry", filepath.Join(s.dir, machine, "data")).Replace(text)
}

func (s *site) install(machine string) {
	s.addMachine(machine)
	must(0, os.Mkdir(s.localise(machine, "/etc/ferry"), 0o700))
	users := fmt.Sprintf("[users.ops]\npassword_hash = %q\nread = '>'\nwrite = '>'\nadmin = '>'\n", harness.Hash("pw"))
	for file, text := range map[string]string{"ferry.toml": s.localise(machine, s.config) + users, "users.toml": users, "secret": secret + "\n"} {
		write(s.t, s.localise(machine, "/etc/ferry/"+file), text)
	}
	s.t.Cleanup(func() {
		if s.stop(machine, syscall.SIGKILL); s.t.Failed() {
			s.t.Logf("the log of %s:\n%s", machine, must(os.ReadFile(filepath.Join(s.dir, machine, "log"))))
		}
	})
}

func (s *site) boot(machine string) {
	environment, args := s.start(machine)
	cmd := s.command(machine, harness.Binary(s.t))
	for _, arg := range args {
		cmd.Args = append(cmd.Args, s.localise(machine, arg))
	}
	for _, pair := range environment {
		cmd.Env = append(cmd.Env, s.localise(machine, pair))
	}
	log := must(os.OpenFile(filepath.Join(s.dir, machine, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer log.Close()
	cmd.Args, cmd.Stderr = append(cmd.Args, "--exit-with-stdin"), log
	must(cmd.StdinPipe())
	must(0, cmd.Start())
	s.processes[machine] = cmd
}

func (s *site) stop(machine string, signal os.Signal) {
	if cmd := s.processes[machine]; cmd != nil {
		_, _ = cmd.Process.Signal(signal), cmd.Wait()
	}
}

// ferry runs a command on the client's machine.
func (s *site) ferry(url string, args ...string) harness.Result {
	cmd := s.command("client", append([]string{harness.Binary(s.t)}, args...)...)
	cmd.Env = append(cmd.Env, "FERRY_USER=ops", "FERRY_PASSWORD=pw", "FERRY_URL="+url, "FERRY_ADMIN="+s.admin)
	return harness.Finish(cmd)
}

// awaitAll waits until any one node could be spared, and returns the URL that the cluster gives for itself.
func (s *site) awaitAll() string {
	for _, machine := range s.machines {
		harness.Eventually(s.t, func() error { return s.ferry("", "node", "check", machine).Err })
	}
	return cmp.Or(regexp.MustCompile(`failover:\S+\)`).FindString(s.ferry("", "status").Output(s.t)), "no URL in the status")
}

func TestDeploymentsFindTheirNodesByNameWhenAddressesChange(t *testing.T) {
	for name, d := range map[string]deployment{"systemd": systemd(), "compose": compose(), "kubernetes": kubernetes()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &site{deployment: d, network: newNetwork(t, d.domain, d.search), dir: t.TempDir(), processes: map[string]*exec.Cmd{}}
			s.addMachine("client")
			for _, machine := range s.machines { // The first ones start before the others' names exist.
				s.install(machine)
				s.boot(machine)
			}
			url := s.awaitAll()
			s.ferry(url, "send", "work", "at first").Output(t)

			for _, machine := range s.machines {
				s.stop(machine, syscall.SIGTERM)
				s.renumber(machine)
				s.boot(machine)
				s.awaitAll()
			}
			s.ferry(url, "send", "work", "after a rolling move").Output(t)

			for _, machine := range s.machines {
				s.renumber(machine) // under the running node, whose connections then hang
			}
			s.ferry(url, "send", "work", "after a move of all").Output(t)
			s.awaitAll()
			if got := s.ferry(url, "receive", "--count", "3", "work").Output(t); got != "at first\nafter a rolling move\nafter a move of all\n" {
				t.Errorf("received %q", got)
			}
		})
	}
}
