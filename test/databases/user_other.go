//go:build !unix

package databases

import "os/exec"

func runAs(*exec.Cmd, string) error { return nil }
