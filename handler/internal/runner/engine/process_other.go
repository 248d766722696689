//go:build !unix

package engine

import (
	"context"
	"errors"
)

func supervise(context.Context, process, func([]byte)) error {
	return errors.New("this system cannot interrupt an engine safely: use a Linux or macOS runner")
}
