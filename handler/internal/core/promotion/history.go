package promotion

import (
	"slices"

	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// history holds a deployment's latest applies, newest first.
type history []deployment.PastApply

// built returns the versions that were applied successfully, newest first.
func (h history) built() (versions []deployment.Version) {
	for _, apply := range h {
		if apply.Built() && (len(versions) == 0 || !versions[len(versions)-1].Same(apply.Version)) {
			versions = append(versions, apply.Version)
		}
	}
	return versions
}

// leadingTo returns the applies after start that led to target, oldest first. Those that changed only the deployment's
// own inputs are left out. If start is the zero value, only the last step is known.
func (h history) leadingTo(target, start deployment.Version) (applies []deployment.PastApply) {
	var previous deployment.Version
	for _, apply := range slices.Backward(h) {
		if apply.Destroy || apply.Operation > target.Operation {
			continue
		}
		isNew := previous.Operation == 0 || !apply.Same(previous)
		if isNew && apply.Operation > start.Operation && (start.Operation != 0 || apply.SameCode(target)) {
			applies = append(applies, apply)
		}
		if apply.Succeeded {
			previous = apply.Version
		}
	}
	return applies
}

// withCommit returns the first of some versions that has a commit.
func withCommit(versions []deployment.Version, commit string) (_ deployment.Version, found bool) {
	if i := slices.IndexFunc(versions, func(v deployment.Version) bool { return v.Commit == commit }); i >= 0 {
		return versions[i], true
	}
	return deployment.Version{}, false
}
