package dev

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"
)

// A node's ports are closed while it is down or does not lead, so a port that is free may yet be another
// cluster's. One that picks its own claims a block, by listening on the block's last port for as long as it runs.
// The blocks lie below the ports that systems give to outgoing connections.
const (
	firstBlock = 20000
	blockSize  = 3*size + 1
	blocks     = 1000
)

// layOut gives each node its ports. Only the client ports must be the ones asked for.
func (c *cluster) layOut() error {
	if c.Port < 0 || c.Port+size-1 > 65535 {
		return fmt.Errorf("--port must be from 1 to %d, or 0 for any free ports", 65536-size)
	}
	client, link, admin := c.Port, c.Port+10, c.Port+20
	switch c.Port {
	case DefaultPort:
		link, admin = clusterPort, adminPort
	case 0:
		first, err := c.claimBlock()
		if err != nil {
			return err
		}
		client, link, admin = first, first+size, first+2*size
	}
	var held ports
	defer held.release()
	for i := range size {
		address, err := held.take(client + i)
		if err != nil {
			return fmt.Errorf("%w; choose other ports with --port", err)
		}
		name := fmt.Sprintf("n%d", i+1)
		c.nodes = append(c.nodes, &node{cluster: c, name: name, dir: filepath.Join(c.Dir, name), client: address})
	}
	for i, n := range c.nodes {
		var linkErr, adminErr error
		n.link, linkErr = held.takeOrAny(link + i)
		n.admin, adminErr = held.takeOrAny(admin + i)
		if err := errors.Join(linkErr, adminErr); err != nil {
			return err
		}
	}
	return nil
}

// claimBlock returns the first port of a block that is free, and now this cluster's.
func (c *cluster) claimBlock() (first int, err error) {
	for _, block := range rand.Perm(blocks) {
		first = firstBlock + block*blockSize
		var held ports
		// The claim comes first, so that looking never takes a port from a running cluster.
		_, err = held.take(first + blockSize - 1)
		for port := first; err == nil && port < first+blockSize-1; port++ {
			_, err = held.take(port)
		}
		if err == nil {
			c.claims, held = held[:1], held[1:]
			held.release()
			return first, nil
		}
		held.release()
	}
	return 0, fmt.Errorf("found no free ports from %d to %d: %w", firstBlock, firstBlock+blocks*blockSize-1, err)
}

// ports are held open while the others are chosen, so that none is chosen twice.
type ports []net.Listener

func (p *ports) take(port int) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return "", err
	}
	*p = append(*p, listener)
	return listener.Addr().String(), nil
}

func (p *ports) takeOrAny(port int) (string, error) {
	if address, err := p.take(port); err == nil {
		return address, nil
	}
	return p.take(0)
}

func (p *ports) release() {
	for _, listener := range *p {
		_ = listener.Close()
	}
}
