//go:build !unix

package process

import (
	"errors"
	"syscall"
)

const supported = false

func joinGroup(int) *syscall.SysProcAttr { return nil }

func killGroup(int) error { return errors.ErrUnsupported }
