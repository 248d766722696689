// Package dependency passes one deployment's outputs to another. The values come from the result of the last successful
// apply, so nobody needs access to a state.
package dependency

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// maxShownValue is how much of a value a review shows.
const maxShownValue = 200

// Service reads what deployments take from each other.
type Service struct {
	Operations *operation.Store
}

// published is what one deployment's last successful apply has left for others.
type published struct {
	deployment.Record
	outputs    map[string]map[string]protocol.Output
	classified bool
}

// reading reads each deployment's outputs once.
type reading struct {
	*Service
	tenant string
	read   map[string]published
}

func (s *Service) newReading(tenant string) reading {
	return reading{Service: s, tenant: tenant, read: map[string]published{}}
}

func (r reading) outputsOf(ctx context.Context, id string) (p published, err error) {
	if p, wasRead := r.read[id]; wasRead {
		return p, nil
	}
	p.Record, err = r.Operations.Deployments.ByID(ctx, r.tenant, id)
	if err != nil {
		return p, err
	}
	if p.Outputs != 0 && !p.Deleted {
		apply, err := r.Operations.Load(ctx, p.Record, p.Outputs)
		if err != nil {
			return p, err
		}
		result, err := r.Operations.Result(ctx, apply)
		if err != nil {
			return p, err
		}
		p.outputs, p.classified = result.Outputs, apply.Op.Classified
	}
	r.read[id] = p
	return p, nil
}

// current returns the value that a deployment would get now. It refuses one that may not be passed on.
func (r reading) current(
	ctx context.Context, d deployment.Record, use deployment.OutputUse,
) (operation.OutputPin, json.RawMessage, error) {
	from, err := r.outputsOf(ctx, use.Deployment.ID)
	if err != nil {
		return operation.OutputPin{}, nil, err
	}
	value, err := from.valueFor(d, use)
	if err != nil {
		return operation.OutputPin{}, nil, err
	}
	return operation.OutputPin{
		OutputUse: use, Operation: from.Outputs, Digest: archive.Digest(value),
		Value: wording.Truncate(wording.Unescaped(value), maxShownValue),
	}, value, nil
}

func (p published) valueFor(reader deployment.Record, use deployment.OutputUse) (json.RawMessage, error) {
	refuse := func(code, format string, args ...any) (json.RawMessage, error) {
		return nil, problem.New(problem.Conflict, code, "%s cannot use %s: %s.", reader.Name, use,
			fmt.Sprintf(format, args...))
	}
	selector := use.Selector()
	output, exists := p.outputs[use.Key][selector.Output]
	sharedWithNamesake := slices.ContainsFunc(p.Readers, func(l deployment.Link) bool { return l.Name == reader.Name })
	switch {
	case p.Deleted:
		return refuse("output_missing", "%s has been deleted. Change the reference, or save it again if another "+
			"deployment now has that name", p.Name)
	case !p.SharesWith(reader) && sharedWithNamesake:
		return refuse("output_not_shared", "%s shares its outputs with an earlier deployment of that name. Ask one of "+
			"its deployers to take the name out of share_outputs_with, and then to add it again", p.Name)
	case !p.SharesWith(reader):
		return refuse("output_not_shared", "%s does not share its outputs with it. Ask one of its deployers to add %s to "+
			"share_outputs_with", p.Name, reader.Name)
	case !exists:
		return refuse("output_missing", "%s", p.whyMissing(use))
	case !p.classified:
		return refuse("output_secret", "it was stored before it was known which outputs are sensitive. Plan %s again, "+
			"and apply that unless it is empty", p.Name)
	}
	decoder := json.NewDecoder(bytes.NewReader(output.Value))
	decoder.UseNumber()
	var whole any
	if output.Sensitive || decoder.Decode(&whole) != nil || plan.IsRedacted(whole) {
		return refuse("output_secret", "all or part of it is sensitive, and Plangate passes on no secret. Give the part "+
			"that is needed an output of its own, or read the secret from a vault")
	}
	part, found := selector.Select(whole)
	if !found {
		return refuse("output_missing", "the output has no such part. Correct the reference")
	}
	return json.Marshal(part)
}

func (p published) whyMissing(use deployment.OutputUse) string {
	names := slices.Sorted(maps.Keys(p.outputs[use.Key]))
	switch {
	case p.Outputs == 0:
		return p.Name + " has not been applied. Apply it first"
	case len(names) == 0 && p.LastApply.Destroy:
		return p.Name + " has been destroyed. Apply it again, or change the reference"
	case len(names) == 0:
		return fmt.Sprintf("%s #%d has left no such output. Apply %[1]s with it, or change the reference", p.Name, p.Outputs)
	default:
		return fmt.Sprintf("%s #%d has left only these outputs: %s. Correct the reference, or apply %[1]s with a value "+
			"for that output", p.Name, p.Outputs, wording.Truncate(strings.Join(names, ", "), maxShownValue))
	}
}

// Pin sets the values that an operation's content takes from other deployments. A drift check and a destroy keep those
// of the last apply, so that neither depends on what has become of the other deployments.
func (s *Service) Pin(
	ctx context.Context, d deployment.Record, content deployment.Content, op *operation.Record,
) error {
	op.OutputValues = ""
	if len(content.Upstream) == 0 || !op.MakesPlan() {
		return nil
	}
	var applied []operation.OutputPin
	kept := deployment.OutputValues{}
	if d.LastApply != nil && (op.Destroy || op.Kind == operation.Drift) {
		last, err := s.Operations.Load(ctx, d, d.LastApply.Operation)
		if err != nil {
			return err
		}
		applied = last.Op.Pins.Outputs
		kept, err = s.Values(ctx, last)
		if err != nil {
			return err
		}
	} else if err := s.Operations.Deployments.RequireNoCycle(ctx, d); err != nil {
		return err // Two edits at the same moment can each have closed half of it.
	}

	r, values := s.newReading(d.Tenant), deployment.OutputValues{}
	for _, use := range content.Upstream {
		pinned, wasApplied := find(applied, use)
		value := kept[use.Identity()]
		if !wasApplied {
			var err error
			pinned, value, err = r.current(ctx, d, use)
			if err != nil {
				return err
			}
		}
		values[use.Identity()] = value
		op.Pins.Outputs = append(op.Pins.Outputs, pinned)
		op.Context.Facts["output "+use.String()] = fmt.Sprintf("%s (%.32s)", pinned.Value, pinned.Digest)
	}
	data, err := store.Encode(values)
	if err != nil {
		return err
	}
	op.OutputValues = archive.Digest(data)
	if op.Number == 0 {
		return nil // The operation is only foreseen, and will not run.
	}
	return s.Operations.Blobs.Put(ctx, d.BlobName("outputs", op.OutputValues), data)
}

func find(pins []operation.OutputPin, use deployment.OutputUse) (operation.OutputPin, bool) {
	i := slices.IndexFunc(pins, func(p operation.OutputPin) bool { return p.Identity() == use.Identity() })
	if i < 0 {
		return operation.OutputPin{}, false
	}
	return pins[i], true
}

// Values returns the values that an operation has pinned.
func (s *Service) Values(ctx context.Context, l operation.Loaded) (deployment.OutputValues, error) {
	if l.Op.OutputValues == "" {
		return deployment.OutputValues{}, nil
	}
	return store.LoadBlob[deployment.OutputValues](ctx, s.Operations.Blobs,
		l.Deployment.BlobName("outputs", l.Op.OutputValues))
}

// Changed returns the pinned outputs that now have another value. It refuses if one may no longer be used.
func (s *Service) Changed(
	ctx context.Context, d deployment.Record, pins []operation.OutputPin,
) (changed []deployment.OutputUse, _ error) {
	r := s.newReading(d.Tenant)
	for _, pinned := range pins {
		from, err := s.Operations.Deployments.ByID(ctx, d.Tenant, pinned.Deployment.ID)
		if err != nil {
			return nil, err
		}
		if from.Outputs == pinned.Operation && from.SharesWith(d) && !from.Deleted {
			continue
		}
		now, _, err := r.current(ctx, d, pinned.OutputUse)
		if err != nil {
			return nil, err
		}
		if now.Digest != pinned.Digest {
			changed = append(changed, pinned.OutputUse)
		}
	}
	return changed, nil
}
