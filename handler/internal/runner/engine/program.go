package engine

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// Program is an installed engine.
type Program struct {
	protocol.Engine
	Path string
}

var banner = regexp.MustCompile(`(?m)^(OpenTofu|Terraform) v(\S+)`)

// Identify finds a program, by path or on PATH, and runs it to learn which engine and version it is.
func Identify(ctx context.Context, name string, runnerEnv []string) (Program, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Program{}, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return Program{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// The plain output is parsed because with -json both engines call themselves terraform.
	cmd := exec.CommandContext(ctx, path, "version")
	cmd.Env, cmd.Dir = Environ(Inherited(runnerEnv)), filepath.Dir(path)
	out, err := cmd.Output()
	if err != nil {
		return Program{}, fmt.Errorf("running %s version: %w", path, err)
	}
	match := banner.FindStringSubmatch(string(out))
	if match == nil {
		return Program{}, fmt.Errorf("%s is neither OpenTofu nor Terraform", path)
	}
	return Program{Engine: protocol.Engine{Name: strings.ToLower(match[1]), Version: match[2]}, Path: path}, nil
}

// Require returns an error unless p is exactly the engine that an operation is pinned to.
func (p Program) Require(pinned protocol.Engine) error {
	if p.Engine == pinned {
		return nil
	}
	return fmt.Errorf("the operation is pinned to %s %s, but %s is %s %s. Install the pinned engine on the runner, "+
		"or change the deployment's engine", pinned.Name, pinned.Version, p.Path, p.Name, p.Version)
}
