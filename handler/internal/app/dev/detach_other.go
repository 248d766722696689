//go:build !unix

package dev

import "os/exec"

func detach(*exec.Cmd) {}
