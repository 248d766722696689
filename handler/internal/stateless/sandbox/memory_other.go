//go:build !linux

package sandbox

// groupMemory returns 0, because memory cannot be measured without /proc. On these systems only GOMEMLIMIT limits the
// engine.
func groupMemory(int) int64 { return 0 }
