package transport

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// reserve binds address without listening, and fills in its port if that is 0. Clients are still
// refused and this process can still listen there, but the kernel gives the port to no outgoing
// connection, which would keep the node from opening it when it comes to lead.
func reserve(address *net.TCPAddr) (*os.File, error) {
	family, local := socketAddress(address)
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), address.String())
	if err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err == nil {
		err = unix.Bind(fd, local)
	}
	if err == nil {
		local, err = unix.Getsockname(fd)
	}
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	switch local := local.(type) {
	case *unix.SockaddrInet4:
		address.Port = local.Port
	case *unix.SockaddrInet6:
		address.Port = local.Port
	}
	return socket, nil
}

func socketAddress(address *net.TCPAddr) (family int, local unix.Sockaddr) {
	if isWildcard(address.IP) {
		return unix.AF_INET, &unix.SockaddrInet4{Port: address.Port}
	}
	if ip := address.IP.To4(); ip != nil {
		return unix.AF_INET, &unix.SockaddrInet4{Port: address.Port, Addr: [4]byte(ip)}
	}
	v6 := &unix.SockaddrInet6{Port: address.Port, Addr: [16]byte(address.IP)}
	if zone, err := net.InterfaceByName(address.Zone); err == nil {
		v6.ZoneId = uint32(zone.Index)
	}
	return unix.AF_INET6, v6
}
