//go:build external && linux

package deploy

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
)

const (
	nameServer = "10.77.0.1"
	hub        = "hub"
)

// A network is a few machines, each a network namespace, around a hub that has the bridge and the
// name server. Nothing in it touches the host's own network. Making one needs root.
type network struct {
	t          *testing.T
	prefix     string // of the namespaces' names
	resolvConf string
	addresses  sync.Map // netip.Addr by full DNS name
	domain     string
	lastHost   int
}

// newNetwork returns a network whose machines are NAME.domain, and look short names up in search.
func newNetwork(t *testing.T, domain, search string) *network {
	n := &network{t: t, prefix: "ferry-" + rand.Text()[:8] + "-", domain: domain, lastHost: 1}
	n.resolvConf = write(t, t.TempDir()+"/resolv.conf", fmt.Sprintf("nameserver %s\nsearch %s\noptions ndots:5\n", nameServer, search))
	n.addNamespace(hub)
	n.ip(hub, "link add bridge0 type bridge")
	n.ip(hub, "address add "+nameServer+"/24 dev bridge0")
	n.ip(hub, "link set bridge0 up")
	socket := n.listenInHub()
	t.Cleanup(func() { _ = socket.Close() })
	go n.serveNames(socket)
	return n
}

func (n *network) addNamespace(machine string) {
	run(n.t, "ip", "netns", "add", n.prefix+machine)
	n.t.Cleanup(func() { run(n.t, "ip", "netns", "delete", n.prefix+machine) })
	n.ip(machine, "link set lo up")
}

func (n *network) ip(machine, command string) {
	run(n.t, append([]string{"ip", "-n", n.prefix + machine}, strings.Fields(command)...)...)
}

func (n *network) addMachine(machine string) {
	n.addNamespace(machine)
	n.ip(hub, fmt.Sprintf("link add %s type veth peer name eth0 netns %s%[1]s", machine, n.prefix))
	n.ip(hub, "link set "+machine+" master bridge0 up")
	n.ip(machine, "link set eth0 up")
	n.renumber(machine)
}

// renumber gives a machine an address that none has had before.
func (n *network) renumber(machine string) {
	n.lastHost++
	address := netip.AddrFrom4([4]byte{10, 77, 0, byte(n.lastHost)})
	n.ip(machine, "address flush dev eth0")
	n.ip(machine, fmt.Sprintf("address add %s/24 dev eth0", address))
	n.addresses.Store(machine+"."+n.domain+".", address)
}

// command prepares a program to run on a machine, with that machine's name and name server.
func (n *network) command(machine string, command ...string) *exec.Cmd {
	const enter = `mount --bind "$1" /etc/resolv.conf && hostname "$2" && shift 2 && exec "$@"`
	args := []string{"netns", "exec", n.prefix + machine, "unshare", "--uts", "--mount", "sh", "-c", enter, "sh", n.resolvConf, machine}
	cmd := exec.CommandContext(n.t.Context(), "ip", append(args, command...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// listenInHub opens the name server's socket from a thread that enters the hub, and then ends.
func (n *network) listenInHub() net.PacketConn {
	opened := make(chan net.PacketConn)
	go func() {
		runtime.LockOSThread()
		namespace := must(os.Open("/run/netns/" + n.prefix + hub))
		defer namespace.Close()
		must(0, unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
		opened <- must(net.ListenPacket("udp", nameServer+":53"))
	}()
	return <-opened
}

func (n *network) serveNames(socket net.PacketConn) {
	buffer := make([]byte, 1500)
	for {
		size, client, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(buffer[:size]) != nil || len(m.Questions) != 1 {
			continue
		}
		question := m.Questions[0]
		m.Response, m.Authoritative, m.Additionals = true, true, nil
		if address, known := n.addresses.Load(question.Name.String()); !known {
			m.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: address.(netip.Addr).As4()},
			}}
		}
		_, _ = socket.WriteTo(must(m.Pack()), client)
	}
}
