//go:build unix

package process

import "syscall"

const supported = true

// joinGroup returns the attributes that start a process in the given group, or in a new group if id is 0.
func joinGroup(id int) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true, Pgid: id} }

func killGroup(id int) error { return syscall.Kill(-id, syscall.SIGKILL) }
