package job

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// The callbacks of this file bring code to a run that is planning, and take the packages that it has downloaded.

const (
	maxModuleRequest = 64 << 10
	// maxPackageSize is within what the Functions host takes in one request.
	maxPackageSize = 90 << 20
)

// planningRun returns the run of a callback, provided that it still installs code.
func (s *Service) planningRun(ctx context.Context, c Callback) (provenRun, error) {
	from, err := s.authenticate(ctx, c)
	if err == nil && from.Op.Status != operation.Planning {
		err = from.Op.WrongStatus("given an archive")
	}
	return from, err
}

// Archive hands a runner one of the archives that its operation has been given.
func (s *Service) Archive(ctx context.Context, c Callback, sum string) ([]byte, error) {
	from, err := s.planningRun(ctx, c)
	if err != nil {
		return nil, err
	}
	tenant := from.Deployment.Tenant
	// A version or a revision that was stored without its whole commit has a narrow archive of its own.
	if slices.ContainsFunc(from.Op.Pins.Modules, func(m operation.ModulePin) bool { return m.Digest == sum }) {
		return s.Modules.Archive(ctx, tenant, sum)
	}
	if slices.Contains(from.Op.Archives, sum) {
		return s.Artifacts.Package(ctx, tenant, sum)
	}
	if slices.Contains(from.Op.Bundles, sum) {
		return s.Guardrails.Bundle(ctx, tenant, sum)
	}
	content, err := s.Operations.Deployments.Content(ctx, from.Deployment, from.Op.Content)
	if err != nil {
		return nil, err
	}
	if content.Checkout == nil || content.Checkout.Digest != sum {
		return nil, problem.New(problem.NotFound, "not_found", "%s uses no archive with that digest.", from.Op.Title())
	}
	return s.Checkouts.Archive(ctx, tenant, sum)
}

// TakePackage stores a package that a run has downloaded. Having its bytes is what lets the run name it.
func (s *Service) TakePackage(ctx context.Context, c Callback) error {
	from, err := s.planningRun(ctx, c)
	if err != nil {
		return err
	}
	if len(from.Op.Archives) > 2*resolution.MaxModules {
		return problem.New(problem.TooLarge, "resolution_too_large", "%s has too many packages. Split its code up.",
			from.Op.Title())
	}
	data, err := c.read(ctx, "package", maxPackageSize)
	if err != nil {
		return err
	}
	sum, err := s.Artifacts.SavePackage(ctx, from.Deployment.Tenant, data)
	if err != nil {
		return err
	}
	return s.noteSupplied(ctx, from, func(op *operation.Record) { op.AllowArchives(sum) })
}

// SupplyModule answers for a call of the library, or of a git repository that the job's own connection opens.
func (s *Service) SupplyModule(ctx context.Context, c Callback) (protocol.ModuleAnswer, error) {
	from, err := s.planningRun(ctx, c)
	if err != nil {
		return protocol.ModuleAnswer{}, err
	}
	const name = "request for a module"
	body, err := c.read(ctx, name, maxModuleRequest)
	if err != nil {
		return protocol.ModuleAnswer{}, err
	}
	var request protocol.ModuleRequest
	if err := decodeBody(ctx, body, name, &request); err != nil {
		return protocol.ModuleAnswer{}, err
	}
	call := tfconfig.Call{Source: request.Source, Version: request.Constraint}
	if host, name, isRegistry := call.Registry(); isRegistry && host == s.RegistryHost {
		return s.supplyLibrary(ctx, from, name, call, request.Kept)
	}
	return s.supplyGit(ctx, from, call)
}

func (s *Service) supplyLibrary(
	ctx context.Context, from provenRun, name string, call tfconfig.Call, kept *resolution.Module,
) (protocol.ModuleAnswer, error) {
	tenant := from.Deployment.Tenant
	version, number, err := s.chooseVersion(ctx, tenant, name, call, kept)
	if err != nil {
		return protocol.ModuleAnswer{}, err
	}
	v, err := s.Modules.LookupVersion(ctx, tenant, version, number)
	if err != nil {
		return protocol.ModuleAnswer{}, err
	}
	if err := gate.RequireRunnable(version, v.Status, from.Op.Destroy || !from.Op.MakesPlan()); err != nil {
		return protocol.ModuleAnswer{}, err
	}
	if !v.WasApproved() {
		return protocol.ModuleAnswer{}, problem.New(problem.Invalid, "module_not_approved",
			"Module %s was never approved, so no runner may fetch it. Call an approved version.", v.Release)
	}
	if dir := call.Subdirectory(); dir != "" {
		if err := s.Modules.CheckPart(ctx, tenant, module.Part{Pin: version, Dir: dir}); err != nil {
			return protocol.ModuleAnswer{}, err
		}
	}
	sum := v.RunArchive()
	if passedNoGate(from.Op) {
		sum = v.Digest
	}
	answer := protocol.ModuleAnswer{Nested: v.Resolution.Modules, Module: &resolution.Module{
		Library: v.Module, Version: v.Version, LibraryResolution: number, Commit: v.Commit, Digest: sum,
		Dir: path.Join(v.Path, call.Subdirectory()),
	}}
	return answer, s.noteSupplied(ctx, from, func(op *operation.Record) {
		pin.AddModule(op, v)
		op.AllowArchives(append(packagesOf(answer.Nested), sum)...)
	})
}

// chooseVersion returns the version that a call of the library gets, and the number of its resolution.
func (s *Service) chooseVersion(
	ctx context.Context, tenant, name string, call tfconfig.Call, kept *resolution.Module,
) (module.Pin, int, error) {
	if kept != nil && kept.Library == name && call.Allows(kept.Version) {
		return module.Pin{Module: name, Version: kept.Version}, kept.LibraryResolution, nil
	}
	version, err := s.Modules.Match(ctx, tenant, name, call)
	if err != nil {
		return version, 0, err
	}
	number, err := s.Modules.LatestResolution(ctx, tenant, version)
	return version, number, err
}

// supplyGit reads the module itself, so that the connection's credential never reaches a machine that runs the code.
func (s *Service) supplyGit(ctx context.Context, from provenRun, call tfconfig.Call) (protocol.ModuleAnswer, error) {
	address, ref, subdir, isGit := call.Git()
	if !isGit {
		return protocol.ModuleAnswer{}, nil
	}
	content, err := s.Operations.Deployments.Content(ctx, from.Deployment, from.Op.Content)
	if err != nil || content.Source == nil {
		return protocol.ModuleAnswer{}, err
	}
	repository, connected := content.Source.Repository.Sibling(address)
	if !connected {
		return protocol.ModuleAnswer{}, nil
	}
	if passedNoGate(from.Op) {
		return protocol.ModuleAnswer{
			Declined: "The validation of a pull request has passed no gate, so it gets no new private module.",
		}, nil
	}
	if err := s.authorizeRepository(ctx, from.Loaded, content.Source.Repository); err != nil {
		return protocol.ModuleAnswer{}, err
	}
	commit, sum, err := s.Checkouts.SavePackage(ctx, from.Deployment.Tenant, repository, cmp.Or(ref, source.Head))
	if problem.IsRefusal(err) {
		// It may be public, or the machine may have a way in of its own.
		return protocol.ModuleAnswer{Declined: err.Error()}, nil
	}
	if err != nil {
		return protocol.ModuleAnswer{}, err
	}
	answer := protocol.ModuleAnswer{Module: &resolution.Module{Commit: commit, Digest: sum, Dir: subdir}}
	return answer, s.noteSupplied(ctx, from, func(op *operation.Record) { op.AllowArchives(sum) })
}

// authorizeRepository refuses unless the operation's requester may still read with the repository's connection.
func (s *Service) authorizeRepository(
	ctx context.Context, loaded operation.Loaded, repository source.Repository,
) error {
	d, op := loaded.Deployment, loaded.Op
	requester, err := s.Facts.Requester(ctx, op.Requester)
	if err != nil {
		return err
	}
	if err := gate.AuthorizeRequester(requester, d, op.BreakGlass != nil); err != nil {
		return err
	}
	_, err = s.Connections.Use(ctx, d.Tenant, repository.Connection,
		connection.Use{By: requester, Environment: d.Environment})
	return err
}

// noteSupplied stores what a run has been given, before the run gets its answer.
func (s *Service) noteSupplied(ctx context.Context, to provenRun, note func(*operation.Record)) error {
	_, err := s.Operations.Change(ctx, to.Handle(), func(_ *operation.Tx, op *operation.Record) error {
		if op.Status != operation.Planning {
			return op.WrongStatus("given an archive")
		}
		note(op)
		return nil
	})
	return err
}

// passedNoGate reports whether an operation validates a pull request, whose code nobody has released.
func passedNoGate(op *operation.Record) bool { return op.Origin.PullRequest != 0 && !op.MakesPlan() }
