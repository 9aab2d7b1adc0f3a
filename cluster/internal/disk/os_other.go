//go:build !linux

package disk

func openDirect(string) (File, bool) { return nil, false }

func (osFile) Prefetch(_, _ int64) {}
func (osFile) Evict(_, _ int64)    {}
