//go:build !linux

package disk

import "errors"

func openDirect(string) (File, bool) { return nil, false }

func (osFile) Reserve(int64) error { return errors.ErrUnsupported }

func (osFile) Prefetch(_, _ int64) {}
func (osFile) Evict(_, _ int64)    {}
