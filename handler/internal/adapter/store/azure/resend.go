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

// countSends notes each time that the SDK sends a commit.
func countSends(req *policy.Request) (*http.Response, error) {
	if c, ok := req.Raw().Context().Value(commitKey{}).(*commit); ok {
		c.sends++
	}
	return req.Next()
}

// settle decides what a conflict means for a commit that was sent more than once. If the answer to an earlier send
// was lost, the commit conflicts with itself, and ErrConflict would have the caller make its change a second time.
//
// A row that bears the commit's id proves that it was made. Failing that, a row that rules it out makes the conflict
// real. When later writers have covered both traces, the caller is told so, and must not repeat the change blindly.
func (t *table) settle(ctx context.Context, c *commit) error {
	ruledOut, onlyDeletes := false, true
	for _, w := range c.writes {
		now, err := t.get(ctx, c.partition, w.Key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("%w: %w", outcomeUnknown(), err)
		}
		if now.commit == c.id {
			return nil
		}
		ruledOut = ruledOut || (err == nil && rulesOut(now, w))
		onlyDeletes = onlyDeletes && w.Action == store.Delete
	}
	// A deletion leaves no trace of who made it, but a caller that starts again finds nothing to delete twice.
	if ruledOut || onlyDeletes {
		return store.ErrConflict
	}
	return outcomeUnknown()
}

// rulesOut reports whether a row that another commit wrote shows that w was never made: the row is as w found it, or
// a rival met the condition that only one of them could meet. For an insert this takes it that the row was not
// deleted and inserted again between the two sends, which holds always for evidence.
func rulesOut(now entity, w store.Write) bool {
	return w.Action != store.Upsert && (now.ETag == basis(w) || now.basis == basis(w))
}

func outcomeUnknown() error {
	return problem.New(problem.Unavailable, "outcome_unknown",
		"Storage did not confirm this change, and it may have been made. Look before you repeat it.")
}
