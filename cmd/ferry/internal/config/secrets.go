package config

import (
	"strings"

	"github.com/ferrymq/ferry/cmd/ferry/internal/textfile"
)

const minSecretLength = 16

func (c *Config) readSecrets() error {
	if err := c.readSecret("cluster_secret", c.secretFile, &c.Cluster.Secret); err != nil {
		return err
	}
	if err := c.readSecret("other_cluster_secret", c.otherSecretFile, &c.Cluster.OtherSecret); err != nil {
		return err
	}
	if c.Cluster.OtherSecret != "" && c.Cluster.Secret == "" {
		return c.problem("other_cluster_secret", "a node accepts another secret only beside its own; add --cluster-secret-file")
	}
	return nil
}

func (c *Config) readSecret(key, file string, secret *string) error {
	if file != "" {
		if *secret != "" {
			return c.problem(key, "the secret is also given by %s; keep one", c.origins[key+"_file"])
		}
		key += "_file"
		text, err := textfile.Read(file)
		if err != nil {
			return c.problem(key, "%w", err)
		}
		*secret = strings.TrimSpace(text)
	} else if *secret == "" {
		return nil
	}
	if len(*secret) < minSecretLength {
		return c.problem(key, `the secret needs at least %d characters; make one with "ferry secret"`, minSecretLength)
	}
	return nil
}
