// Package config describes a node's settings once, and reads them from flags, FERRY_* variables
// and a TOML file, in that order of precedence.
package config

import (
	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport"
	"github.com/ferrymq/ferry/transport/sqlstore"
)

// Config is all that a node is told.
type Config struct {
	// File is the config file that was read, if any.
	File string

	Cluster   cluster.Config
	Transport transport.Config
	Broker    broker.Config
	Access    access.Config
	SQL       sqlstore.Config // off while its URL is empty

	// MaxMemory is the node's budget in bytes. Zero follows the container or the machine.
	MaxMemory int64

	Admin      string // HOST:PORT
	AdminTLS   bool
	AdminHosts []string
	LogLevel   string
	LogFormat  string
	Pprof      string

	// Warnings are settings that work, but probably not as meant.
	Warnings []string

	secretFile       string
	otherSecretFile  string
	ldapPasswordFile string
	users            []user
	bridges          []*bridgeTable
	groups           map[string]*grants
	origins          map[string]string // where each setting that was given came from, by key
}

// defaults returns the settings of a node that was given none: a cluster of one, on loopback.
func defaults() *Config {
	clients := transport.DefaultConfig()
	clients.Listen = []string{"127.0.0.1:61616"}
	clients.MaxFrameSize = 0 // It then follows max_message_size.
	return &Config{
		Cluster:   cluster.Config{Dir: "ferry-data", Listen: "127.0.0.1:7616"},
		Transport: clients,
		Broker:    broker.DefaultConfig(),
		Access:    access.Config{LDAP: access.DefaultLDAP()},
		SQL:       sqlstore.DefaultConfig(),
		Admin:     "127.0.0.1:8161",
		LogLevel:  "info",
		LogFormat: "text",
		groups:    map[string]*grants{},
		origins:   map[string]string{},
	}
}
