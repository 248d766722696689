// Package dev is the service with the shortcuts that let it run on one machine with no cloud account: ready-made
// identities, local repositories, local state and a runner that is a child process.
//
// It builds on package app, and nothing in app knows of it, so plangate serve cannot reach any of this.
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
	// Dir is an absolute path. It gets the vault's key, and the state, working directories and logs of runs.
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
func New(ctx context.Context, o Options) (*Service, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	key, err := local.LoadOrCreateKey(filepath.Join(o.Dir, "vault.key"))
	if err != nil {
		return nil, err
	}
	vault, err := local.New(o.Store.Blobs, key)
	if err != nil {
		return nil, err
	}
	s := &Service{Identities: devauth.NewIdentities(o.Token), sample: &sample{dir: filepath.Join(o.Dir, "sample")}}
	o.Launch = simulating(s.sample.dir, o.Now, o.Launch)
	s.runners = newRunners(o, key)
	s.App, err = app.New(ctx, app.Parts{
		Common: o.Common, URL: o.URL, Store: o.Store, Vault: vault, Authenticator: s.Identities, Outside: o.Outside,
		Shortcuts: app.Shortcuts{
			Platforms: map[dispatch.Kind]dispatch.Platform{dispatch.Local: s.runners},
			Sources:   func(others source.Host) source.Host { return git.NewLocal(others) },
			StateDir:  filepath.Join(o.Dir, "state"),
		},
	})
	if err != nil {
		return nil, err
	}
	s.Mux.Handle(http.MethodGet+" "+tokenPath, s.runners.issuer)
	s.sample.App, s.Console.Dev = s.App, &web.Dev{Sample: s.sample.open, SampleTenant: sampleTenant}
	for _, login := range s.Identities.List() {
		s.Console.Dev.Identities = append(s.Console.Dev.Identities, login.Identity)
	}
	return s, s.furnish(ctx)
}

// furnish gives each tenant what a first deployment needs, unless it has a runner already.
func (s *Service) furnish(ctx context.Context) error {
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
			if _, err := s.Environments.Create(ctx, admin, environment.New{Name: name}); err != nil &&
				!problem.Is(err, problem.Conflict) {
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
