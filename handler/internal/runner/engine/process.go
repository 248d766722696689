package engine

import (
	"bufio"
	"io"
)

// process is one run of the engine.
type process struct {
	path, dir string
	args, env []string
}

// readLines has no limit on a line's length, because a diagnostic can quote a value of any size.
func readLines(from io.Reader, each func(line []byte)) {
	for reader := bufio.NewReader(from); ; {
		line, err := reader.ReadBytes('\n')
		if len(line) > 0 {
			each(line)
		}
		if err != nil {
			return
		}
	}
}
