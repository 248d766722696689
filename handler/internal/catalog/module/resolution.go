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

// ResolutionStatus is how far a version's resolution has come.
type ResolutionStatus string

// The statuses of a resolution.
const (
	Resolving          ResolutionStatus = "resolving"
	ResolutionFailed   ResolutionStatus = "failed"
	Resolved           ResolutionStatus = "resolved"
	ResolutionApproved ResolutionStatus = "approved"
)

// ResolutionSummary is a resolution of a version without its content.
type ResolutionSummary struct {
	Number   int              `json:"number" doc:"0 stands for the committed lock file."`
	Status   ResolutionStatus `json:"status" enum:"resolving,failed,resolved,approved"`
	Message  string           `json:"message,omitempty" doc:"Why it failed."`
	Digest   string           `json:"digest,omitempty" doc:"The SHA-256 of its content. Until it is resolved, that is what it starts from."`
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
	Changes  []string  `json:"changes,omitempty" doc:"For a proposal: what it moves."`
	Blockers []Blocker `json:"blockers,omitempty" doc:"For a proposal: why it cannot be approved."`
}

func (s ResolutionSummary) complete() bool {
	return s.Status == Resolved || s.Status == ResolutionApproved
}

// first returns the resolution that the version was approved with, or that it waits with.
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

// proposal returns the resolution that is to follow an approved one.
func (r record) proposal() (ResolutionSummary, bool) {
	if n := len(r.Resolutions); n > 1 && r.Resolutions[n-1].Status != ResolutionApproved {
		return r.Resolutions[n-1], true
	}
	return ResolutionSummary{}, false
}

// resolving returns the resolution with a number, or nil if it has ended or another has taken its place.
func (r *record) resolving(number int) *ResolutionSummary {
	for i, summary := range r.Resolutions {
		if summary.Number == number && summary.Status == Resolving {
			return &r.Resolutions[i]
		}
	}
	return nil
}

// approved returns the resolution that a deployment names by its number, in which 0 stands for the first.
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

// propose adds a resolution in place of any that is not approved. It takes a new number, so that an approval which is
// on its way cannot land on what its approver has not seen.
func (r *record) propose(next ResolutionSummary) ResolutionSummary {
	if len(r.Resolutions) == 0 {
		r.Resolutions = []ResolutionSummary{r.first()}
	}
	next.Number = r.Resolutions[len(r.Resolutions)-1].Number + 1
	unapproved := func(s ResolutionSummary) bool { return s.Status != ResolutionApproved }
	r.Resolutions = append(slices.DeleteFunc(r.Resolutions, unapproved), next)
	return next
}

// with returns stored contents as they are under a resolution.
func (c contents) with(resolved resolution.Resolution) contents {
	c.resolved, c.Locks = resolved, locksOf(resolved.Providers)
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

// withNested adds what the locks show of the needs of remote modules, of which there is no other record.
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

// impliedName returns the name by which a module knows one of HashiCorp's providers without declaring it, or "".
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
