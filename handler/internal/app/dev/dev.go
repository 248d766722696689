// Package dev runs the service on one machine with no cloud account. It adds ready-made identities, local repositories,
// local state and a runner that is a child process.
//
// It builds on package app, and app does not import it, so plangate serve cannot reach any of these shortcuts.
package dev

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/plangate/plangate/handler/internal/adapter/git"
	"github.com/plangate/plangate/handler/internal/adapter/vault/local"
	"github.com/plangate/plangate/handler/internal/app"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/app/settings"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/server/web"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// RunnerName is the name of the runner that every tenant of dev mode starts with.
const RunnerName = "local"

// Options say where and how dev mode runs.
type Options struct {
	settings.Dev
	// URL is the loopback address at which the service listens.
	URL string
	// Dir is the absolute path of the directory for the vault's key, the Terraform state, and the working directories
	// and logs of runs.
	Dir    string
	Store  store.Store
	Launch Launcher
	app.Outside
}

// Service is the service in dev mode.
type Service struct {
	*app.App
	Identities *devauth.Identities
	runners    *runners
	sample     *sample
}

// New returns the service, with a local runner and the environments dev, test and prod in each tenant.
func New(ctx context.Context, options Options) (*Service, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	key, err := local.LoadOrCreateKey(filepath.Join(options.Dir, "vault.key"))
	if err != nil {
		return nil, err
	}
	vault, err := local.New(options.Store.Blobs, key)
	if err != nil {
		return nil, err
	}
	s := &Service{
		Identities: devauth.NewIdentities(options.Token),
		sample:     &sample{dir: filepath.Join(options.Dir, "sample")},
	}
	options.Launch = withSimulatedRuns(s.sample.dir, options.Now, options.Launch)
	s.runners = newRunners(options, key)
	s.App, err = app.New(ctx, app.Parts{
		Common: options.Common, URL: options.URL, Store: options.Store, Vault: vault,
		Authenticator: s.Identities, Outside: options.Outside,
		Shortcuts: app.Shortcuts{
			Platforms: map[dispatch.Kind]dispatch.Platform{dispatch.Local: s.runners},
			Sources:   func(others source.Host) source.Host { return git.NewLocal(others) },
			StateDir:  filepath.Join(options.Dir, "state"),
		},
	})
	if err != nil {
		return nil, err
	}
	s.Mux.Handle(http.MethodGet+" "+tokenPath, s.runners.issuer)
	s.sample.App = s.App
	s.Console.Dev = &web.Dev{Sample: s.sample.open, SampleTenant: sampleTenant}
	for _, login := range s.Identities.List() {
		s.Console.Dev.Identities = append(s.Console.Dev.Identities, login.Identity)
	}
	return s, s.seed(ctx)
}

// seed creates the environments and the local runner that a first deployment needs. It skips any tenant that already
// has a runner.
func (s *Service) seed(ctx context.Context) error {
	for _, login := range s.Identities.List() {
		admin := access.Caller{Identity: login.Identity}
		if !admin.Has(access.Admin) {
			continue
		}
		existing, err := s.Runners.List(ctx, admin, store.Paging{Limit: 1})
		if err != nil {
			return fmt.Errorf("reading the runners of %s: %w", admin.Tenant, err)
		}
		if len(existing.Items) > 0 {
			continue
		}
		for _, name := range []string{"dev", "test", "prod"} {
			_, err := s.Environments.Create(ctx, admin, environment.New{Name: name})
			if err != nil && !problem.Is(err, problem.Conflict) {
				return fmt.Errorf("creating the environment %s: %w", name, err)
			}
		}
		runner := dispatch.Definition{
			Kind: dispatch.Local, Description: "A child process of plangate dev.", UsableBy: access.Audience{access.Everyone},
		}
		if _, err := s.Runners.Create(ctx, admin, dispatch.New{Name: RunnerName, Definition: runner}); err != nil {
			return fmt.Errorf("creating the local runner: %w", err)
		}
	}
	return nil
}

// StopRunners interrupts the local runs and waits for them. They report back, so the service must still be listening.
func (s *Service) StopRunners() { s.runners.stop() }
