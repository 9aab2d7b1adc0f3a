package faulty

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The files through which another process controls an attached disk. They are JSON, and lie in
// the ledger's directory.
const (
	// FaultsFile holds Faults, which apply from the next operation on. Without it the disk is healthy.
	// Replace it by renaming. Reaching CrashAt kills the process.
	FaultsFile = "faults.json"
	// PowerCutFile holds a Loss. Write it between killing the process and starting the next,
	// which carries out the power cut and then removes the file.
	PowerCutFile = "power-cut.json"
)

// Attach is New for a node process, whose test controls it through FaultsFile and PowerCutFile.
func Attach(dir string) (*FS, error) {
	if err := pendingPowerCut(dir); err != nil {
		return nil, err
	}
	f, err := New(dir)
	if err != nil {
		return nil, err
	}
	f.control = &control{path: filepath.Join(dir, FaultsFile)}
	return f, nil
}

func pendingPowerCut(dir string) error {
	path := filepath.Join(dir, PowerCutFile)
	request, err := os.ReadFile(path) //nolint:gosec // The test names the directory.
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	var loss Loss
	if err == nil {
		err = decode(request, &loss)
	}
	if err == nil {
		err = PowerCut(dir, loss)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return os.Remove(path)
}

func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

type control struct {
	path string
	last []byte
}

// poll returns the faults if their file has changed. A mistyped fault must not pass for a healthy disk.
func (c *control) poll() (faults Faults, changed bool) {
	if c == nil {
		return faults, false
	}
	data, _ := os.ReadFile(c.path)
	if bytes.Equal(data, c.last) {
		return faults, false
	}
	if c.last = data; len(data) > 0 {
		if err := decode(data, &faults); err != nil {
			panic(fmt.Sprintf("faulty: %s: %v", c.path, err))
		}
	}
	return faults, true
}

func killSelf() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill()
	}
}
