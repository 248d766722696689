// Command mirror adds a provider to the local mirror that the stateless routes install providers from.
//
//	go run ./scripts/mirror -version 1.18.2                 # the published release
//	go run ./scripts/mirror -version 1.18.2 -from ../fork   # a source tree, a built program or a release's zip
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "mirror:", err)
		os.Exit(1)
	}
}

var (
	sourcePattern   = regexp.MustCompile(`^(?:([a-z0-9][a-z0-9.-]*)/)?([a-z0-9][a-z0-9-]*)/([a-z0-9][a-z0-9-]*)$`)
	versionPattern  = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	platformPattern = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)
)

// provider is one build of a provider.
type provider struct{ registry, namespace, name, version, platform string }

func parseProvider(source, version, platform string) (provider, error) {
	parts := sourcePattern.FindStringSubmatch(strings.ToLower(source))
	version = strings.TrimPrefix(version, "v")
	switch {
	case parts == nil:
		return provider{}, errors.New("write -provider like OctopusDeploy/octopusdeploy")
	case !versionPattern.MatchString(version):
		return provider{}, errors.New("give -version like 1.18.2: the version that the service is set to use")
	case !platformPattern.MatchString(platform):
		return provider{}, errors.New("write -platform like linux_amd64")
	}
	return provider{cmp.Or(parts[1], "registry.opentofu.org"), parts[2], parts[3], version, platform}, nil
}

func (p provider) project() string { return "terraform-provider-" + p.name }

// pathIn is where an engine looks for the unpacked program.
func (p provider) pathIn(mirror string) string {
	return filepath.Join(mirror, p.registry, p.namespace, p.name, p.version, p.platform, p.project()+"_v"+p.version)
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("mirror", flag.ContinueOnError)
	var (
		dir      = flags.String("dir", "provider", "the mirror, as in SPACEBUILDER_TERRAFORM_PROVIDERS")
		source   = flags.String("provider", "OctopusDeploy/octopusdeploy", "the provider's source address")
		version  = flags.String("version", "", "the provider's version (required)")
		platform = flags.String("platform", "linux_amd64", "the system and processor of the service")
		from     = flags.String("from", "", "a Go source tree, a built program or a zip, in place of the release")
		release  = flags.String("release-url", "", "where the release's files are (default: its page on GitHub)")
	)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is not an option; name a local build with -from", flags.Arg(0))
	}
	p, err := parseProvider(*source, *version, *platform)
	if err != nil {
		return err
	}
	var program []byte
	if *from != "" {
		program, err = p.fromDisk(ctx, *from)
	} else {
		program, err = p.fromRelease(ctx, *release)
	}
	if err != nil {
		return err
	}
	if err := install(p.pathIn(*dir), program); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, p.pathIn(*dir))
	return err
}

// install replaces the program atomically.
//
//nolint:gosec // The service may run as another user, so everyone must be able to read and run the program.
func install(path string, program []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), ".partial")
	defer os.Remove(partial)
	if err := os.WriteFile(partial, program, 0o755); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
