package octopustest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/stateless/profile"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

var (
	// startEnv is the environment that the test process started with. A test may change HOME, which would move Go's
	// caches.
	startEnv = os.Environ()

	building sync.Once
	errBuild error
)

// ProviderPath is where a mirror keeps the provider, relative to the mirror.
func ProviderPath() string {
	version := profile.Octopus().Version
	return filepath.Join("registry.opentofu.org", "octopusdeploy", "octopusdeploy", version,
		runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-octopusdeploy_v"+version)
}

// Mirror returns a provider mirror for OpenTofu that holds the test provider, under the Octopus provider's address and
// at the default profile's version. It is kept between runs, so Go builds it only when its source has changed.
func Mirror(t testing.TB) string {
	t.Helper()
	root := testenv.Root(t)
	mirror := filepath.Join(root, ".tools", "build", "octopus-mirror")
	source := filepath.Join(root, "handler", "internal", "stateless", "octopustest", "testdata", "provider")
	building.Do(func() { errBuild = build(source, mirror) })
	require.NoError(t, errBuild)
	return mirror
}

func build(source, mirror string) error {
	if err := os.MkdirAll(mirror, 0o750); err != nil {
		return err
	}
	// The directory is locked because other test processes may be building the provider at the same time.
	lock, err := os.Open(mirror)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	cmd := exec.CommandContext(context.Background(),
		"go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(mirror, ProviderPath()), ".")
	cmd.Dir, cmd.Env = source, startEnv
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the test provider: %w\n%s", err, out)
	}
	return nil
}
