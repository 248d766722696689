package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// This file keeps a short row for each apply, from which other deployments learn what it had and who was behind it.

const (
	historyRow = "applied"
	// HistoryLength is how many of a deployment's latest applies a promotion looks at.
	HistoryLength = 100
)

// Version is the code that one apply ran.
type Version struct {
	Operation  int             `json:"operation"`
	Commit     string          `json:"commit,omitempty" doc:"For a repository deployment."`
	Modules    []ModuleVersion `json:"modules,omitempty" doc:"For a deployment of Resources."`
	Resolution string          `json:"resolution,omitempty" doc:"For a repository deployment: the digest of its providers and remote modules."`
}

// ModuleVersion is a version of a library module, with one of its resolutions.
type ModuleVersion struct {
	Module     string `json:"module"`
	Version    string `json:"version"`
	Resolution int    `json:"resolution,omitempty"`
}

// SameCode reports whether two versions have the same commit, or the same module versions.
func (v Version) SameCode(other Version) bool {
	return v.Commit == other.Commit && slices.Equal(v.Modules, other.Modules)
}

// Same is [Version.SameCode] with the same resolution too.
func (v Version) Same(other Version) bool {
	return v.SameCode(other) && v.Resolution == other.Resolution
}

// String names the version to people.
func (v Version) String() string {
	if v.Commit != "" {
		return fmt.Sprintf("commit %.12s", v.Commit)
	}
	names := make([]string, len(v.Modules))
	for i, m := range v.Modules {
		names[i] = m.Module + " " + m.Version
	}
	return listOrNone(names)
}

// PastApply is an apply that was granted, or an empty plan that counted as one.
type PastApply struct {
	Version
	Succeeded bool             `json:"succeeded,omitempty"`
	Destroy   bool             `json:"destroy,omitempty"`
	Authors   []evidence.Actor `json:"authors,omitempty"`
	// Outputs names the root outputs that its plan changed.
	Outputs []string `json:"outputs,omitempty"`
}

// Built reports whether the apply has succeeded in building its version.
func (a PastApply) Built() bool { return a.Succeeded && !a.Destroy }

func historyKey(operation int) string {
	return store.Key(historyRow, store.Descending(int64(operation)))
}

// NoteApply stores what is known of an apply so far.
func (tx *Tx) NoteApply(apply PastApply) {
	tx.Overwrite(historyKey(apply.Operation), apply)
	if apply.Succeeded && tx.Deployment.Outputs == apply.Operation {
		tx.Deployment.Version = Version{}
		if apply.Built() {
			tx.Deployment.Version = apply.Version
		}
	}
}

// History returns a deployment's applies after an operation, newest first. A limit of 0 returns them all.
func (r *Records) History(ctx context.Context, d Record, after, limit int) ([]PastApply, error) {
	return store.LoadAll[PastApply](ctx, r.ledger.Table(), d.Partition(),
		store.Range{Prefix: store.Prefix(historyRow), Before: historyKey(after), Limit: limit})
}
