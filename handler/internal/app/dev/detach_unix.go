//go:build unix

package dev

import (
	"os/exec"
	"syscall"
)

// detach puts the runner in its own process group. Otherwise Ctrl-C in the terminal would interrupt it a second time,
// in addition to the interrupt that dev mode sends.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
