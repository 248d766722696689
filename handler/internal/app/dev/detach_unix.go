//go:build unix

package dev

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal's Ctrl-C from reaching the runner beside the interrupt that dev mode sends it.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
