package sandbox

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// groupMemory returns the resident memory of a process group in bytes. Pages backed by files are not counted, because
// all engines share them.
func groupMemory(group int) int64 {
	entries, _ := os.ReadDir("/proc") // The entries read before an error are still counted.
	var pages int64
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if pgid, err := syscall.Getpgid(pid); err != nil || pgid != group {
			continue
		}
		var size, resident, shared int64
		statm, _ := os.ReadFile("/proc/" + entry.Name() + "/statm") // A process that has ended uses nothing.
		if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
			pages += resident - shared
		}
	}
	return pages * int64(os.Getpagesize())
}
