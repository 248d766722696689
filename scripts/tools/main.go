// Command tools puts the pinned tools that the demo, the tests and the benchmarks need in .tools.
//
// Run it from the repository's root, with the group to install: "demo", "test" or "bench". It uses the standard
// library alone, so it builds before any module has been downloaded.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tools:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: go run ./scripts/tools demo|test|bench")
	}
	wanted, err := pinsOf(group(args[0]))
	if err != nil {
		return err
	}
	if _, err := os.Stat("go.mod"); err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	dir, err := filepath.Abs(".tools")
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return installer{folder{dir, platform{runtime.GOOS, runtime.GOARCH}}, os.Stderr}.install(ctx, wanted)
}

// installer installs each tool into a folder, from the first source that has the tool.
type installer struct {
	folder
	progress io.Writer
}

func (in installer) install(ctx context.Context, wanted []pin) error {
	if err := in.platform.check(); err != nil {
		return err
	}
	unlock, err := in.lock(ctx, func() { in.logf("waiting for another run to finish") })
	if err != nil {
		return err
	}
	defer unlock()
	if err := in.writeCLIConfig(); err != nil {
		return err
	}
	sources := []func(context.Context, []pin) error{in.fromPath, in.fromConda, in.fromNPM, in.fromGo, in.fromReleases}
	for _, source := range sources {
		missing := slices.DeleteFunc(slices.Clone(wanted), in.has)
		if len(missing) == 0 {
			break
		}
		if err := source(ctx, missing); err != nil {
			return err
		}
	}
	return in.prune()
}

func (in installer) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(in.progress, "tools: "+format+"\n", args...)
}
