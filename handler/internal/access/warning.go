package access

import "context"

// AuthorWarning warns a caller whose change to a record of the catalog would make them an author of the deployments
// that use it, if that leaves one of those too few approvers.
type AuthorWarning func(ctx context.Context, caller Caller, kind, name string) error

// Of gives the warning, if there is one and anyone listens. It returns an error if the act is to stop.
func (w AuthorWarning) Of(ctx context.Context, caller Caller, kind, name string) error {
	if w == nil || caller.Listener == nil {
		return nil
	}
	return w(ctx, caller, kind, name)
}

// Listener takes the warnings of one request.
type Listener struct {
	// Stop is true if a warning is to refuse the act, so that its caller can decide first.
	Stop bool
	// Warning is the latest one that did not.
	Warning string
}
