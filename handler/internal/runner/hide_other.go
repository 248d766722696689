//go:build !linux

package runner

// hideFromChildren does nothing on systems without /proc.
func hideFromChildren() error { return nil }
