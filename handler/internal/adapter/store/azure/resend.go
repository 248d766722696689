package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

type commitKey struct{}

// countSends counts each time that the SDK sends a commit.
func countSends(req *policy.Request) (*http.Response, error) {
	if c, ok := req.Raw().Context().Value(commitKey{}).(*commit); ok {
		c.sends++
	}
	return req.Next()
}

// resolveResentConflict decides what a conflict means for a commit that was sent more than once. If an earlier send
// succeeded but its response was lost, the commit conflicts with itself. Returning ErrConflict would then make the
// caller apply its change twice.
//
// If a row carries the commit's id, the commit succeeded. If a row proves that it did not (see [rulesOut]), the
// conflict is real. If later writes have erased both kinds of proof, the error says that the outcome is unknown, and
// the caller must not simply repeat the change.
func (t *table) resolveResentConflict(ctx context.Context, c *commit) error {
	ruledOut, onlyDeletes := false, true
	for _, w := range c.writes {
		current, err := t.get(ctx, c.partition, w.Key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("%w: %w", outcomeUnknown(), err)
		}
		if current.commit == c.id {
			return nil
		}
		ruledOut = ruledOut || (err == nil && rulesOut(current, w))
		onlyDeletes = onlyDeletes && w.Action == store.Delete
	}
	// A deletion leaves no trace of who made it, but it is safe to repeat.
	if ruledOut || onlyDeletes {
		return store.ErrConflict
	}
	return outcomeUnknown()
}

// rulesOut reports whether a row that another commit wrote proves that w was never applied. That is so if the row is
// still the version that w expected, or if another write has met the same condition, which only one write can do.
//
// For an insert, this assumes that the row was not deleted and inserted again between the two sends. That is always
// true of evidence.
func rulesOut(current entity, w store.Write) bool {
	return w.Action != store.Upsert && (current.ETag == basis(w) || current.basis == basis(w))
}

func outcomeUnknown() error {
	return problem.New(problem.Unavailable, "outcome_unknown",
		"Storage did not confirm this change, and it may have been made. Check whether it was before you repeat it.")
}
