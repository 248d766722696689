package module

import (
	"path"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// ResolutionStatus is the stage that a version's resolution has reached.
type ResolutionStatus string

// The statuses of a resolution.
const (
	Resolving          ResolutionStatus = "resolving"
	ResolutionFailed   ResolutionStatus = "failed"
	Resolved           ResolutionStatus = "resolved"
	ResolutionApproved ResolutionStatus = "approved"
)

// ResolutionSummary describes a resolution, without the providers and modules that it pins.
type ResolutionSummary struct {
	Number   int              `json:"number" doc:"0 stands for the committed lock file."`
	Status   ResolutionStatus `json:"status" enum:"resolving,failed,resolved,approved"`
	Message  string           `json:"message,omitempty" doc:"Why it failed."`
	Digest   string           `json:"digest,omitempty" doc:"The SHA-256 of the pinned providers and modules. Until the resolution has finished, those are the ones that it starts from."`
	Engine   protocol.Engine  `json:"engine,omitzero" doc:"The engine that resolves it; absent if a lock file was enough."`
	Runner   string           `json:"runner,omitempty"`
	Run      dispatch.Run     `json:"run,omitzero"`
	Request  Decision         `json:"request"`
	Approval *Decision        `json:"approval,omitempty"`
}

// Resolution is the providers and remote modules that a version runs with.
type Resolution struct {
	ResolutionSummary
	resolution.Resolution
	Changes  []string  `json:"changes,omitempty" doc:"For a proposal: the providers and modules whose versions it changes."`
	Blockers []Blocker `json:"blockers,omitempty" doc:"For a proposal: why it cannot be approved."`
}

func (s ResolutionSummary) complete() bool {
	return s.Status == Resolved || s.Status == ResolutionApproved
}

// first returns the resolution that the version was approved with or, for a pending version, the one that awaits
// approval.
func (r record) first() ResolutionSummary {
	if len(r.Resolutions) > 0 {
		return r.Resolutions[0]
	}
	if r.Approval == nil {
		return ResolutionSummary{Status: Resolved, Request: r.Submission}
	}
	return ResolutionSummary{Status: ResolutionApproved, Request: r.Submission, Approval: r.Approval}
}

// current returns the latest approved resolution, or else the first.
func (r record) current() ResolutionSummary {
	for _, summary := range slices.Backward(r.Resolutions) {
		if summary.Status == ResolutionApproved {
			return summary
		}
	}
	return r.first()
}

// proposal returns the unapproved resolution that would replace an approved one, if there is one.
func (r record) proposal() (ResolutionSummary, bool) {
	n := len(r.Resolutions)
	if n > 1 && r.Resolutions[n-1].Status != ResolutionApproved {
		return r.Resolutions[n-1], true
	}
	return ResolutionSummary{}, false
}

// resolving returns the running resolution with a number, or nil if it has finished or has been replaced.
func (r *record) resolving(number int) *ResolutionSummary {
	for i, summary := range r.Resolutions {
		if summary.Number == number && summary.Status == Resolving {
			return &r.Resolutions[i]
		}
	}
	return nil
}

// approved returns the approved resolution with a number. The number 0 means the first resolution.
func (r record) approved(number int) (ResolutionSummary, error) {
	if number == 0 {
		return r.first(), nil
	}
	summary, found := find(r.Resolutions, func(s ResolutionSummary) bool { return s.Number == number })
	if !found || summary.Status != ResolutionApproved {
		return summary, problem.New(problem.Conflict, "version_not_approved",
			"Module %s has no approved resolution %d. Plan with upgrade to take its current one.", r.Release, number)
	}
	return summary, nil
}

// propose adds a resolution, replacing any that is not approved. The new resolution gets a new number, so that an
// approval of the replaced one cannot apply to a resolution that the approver has not seen.
func (r *record) propose(next ResolutionSummary) ResolutionSummary {
	if len(r.Resolutions) == 0 {
		r.Resolutions = []ResolutionSummary{r.first()}
	}
	next.Number = r.Resolutions[len(r.Resolutions)-1].Number + 1
	unapproved := func(s ResolutionSummary) bool { return s.Status != ResolutionApproved }
	r.Resolutions = append(slices.DeleteFunc(r.Resolutions, unapproved), next)
	return next
}

// with returns the contents with the providers and modules of a resolution.
func (c contents) with(resolved resolution.Resolution) contents {
	c.resolved = resolved
	c.Locks = locksOf(resolved.Providers)
	c.RunsCode = slices.Clone(c.RunsCode)
	for _, m := range resolved.Modules {
		for _, code := range m.RunsCode {
			c.RunsCode = append(c.RunsCode, Code{Kind: code.Kind, Name: code.Name, At: "module " + m.Call + ", " + code.At})
		}
	}
	if len(c.remoteCalls()) > 0 {
		engines := map[string]Requirements{}
		for name, needs := range c.Engines {
			engines[name] = needs.withNested(protocol.Engine{Name: name}, c.Locks)
		}
		c.Engines = engines
	}
	return c
}

// withNested adds the providers and constraints that remote modules need. The locks are the only record of those.
func (r Requirements) withNested(engine protocol.Engine, locks []tfconfig.Lock) Requirements {
	if r.Unsupported != "" {
		return r
	}
	r.Providers = slices.Clone(r.Providers)
	for _, lock := range r.usable(engine, locks) {
		if !r.needs(lock.Source) {
			r.Providers = append(r.Providers, Provider{Name: r.impliedName(engine, lock.Source), Source: lock.Source})
		}
		for i, p := range r.Providers {
			if p.Source == lock.Source && lock.Constraints != "" {
				r.Providers[i].Constraints = sortedSet(append(slices.Clone(p.Constraints), lock.Constraints))
			}
		}
	}
	return r
}

// impliedName returns the local name by which a module can use one of HashiCorp's providers without declaring it, or ""
// if there is none.
func (r Requirements) impliedName(engine protocol.Engine, source string) string {
	name := path.Base(source)
	implied := tfconfig.Provider{Source: tfconfig.ImpliedSource(name)}
	taken := slices.ContainsFunc(r.Providers, func(p Provider) bool { return p.Name == name })
	if taken || implied.Address(engine.Registry()) != source {
		return ""
	}
	return name
}

func providersOf(locks []tfconfig.Lock) (providers []resolution.Provider) {
	for _, l := range locks {
		providers = append(providers, resolution.Provider{
			Source: l.Source, Version: l.Version, Constraints: l.Constraints, Hashes: l.Hashes, Locked: true,
		})
	}
	return providers
}

func locksOf(providers []resolution.Provider) (locks []tfconfig.Lock) {
	for _, p := range providers {
		locks = append(locks, tfconfig.Lock{
			Source: p.Source, Version: p.Version, Constraints: p.Constraints, Hashes: append([]string{}, p.Hashes...),
		})
	}
	return locks
}
