//go:build unix

package databases

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
)

// runAs gives a command and its directory to another user if this is root, as whom the servers refuse to run.
func runAs(cmd *exec.Cmd, name string) error {
	if os.Getuid() != 0 {
		return nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return os.Chown(cmd.Dir, uid, gid)
}
