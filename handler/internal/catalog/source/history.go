package source

import "slices"

// Span is the commits that "git log Since..Head -- Paths" lists.
type Span struct {
	// Since is empty if only the latest commit is wanted.
	Since, Head string
	// Paths are files or directories. "" is the whole repository.
	Paths []string
}

// Contributor is an author, committer or pusher of a commit. If the host cannot match the person to an account, only
// the name and email address in the commit are known.
type Contributor struct {
	// Account is the host's id for the person's account. If it is set, Name is the account's login.
	Account string
	Name    string
	Email   string
}

// History lists who made the commits of a [Span].
type History struct {
	Contributors []Contributor
	// Truncated is true if the span has more commits than were read.
	Truncated bool
}

// Add adds makers to the history, skipping duplicates.
func (h *History) Add(makers ...Contributor) {
	for _, maker := range makers {
		if maker != (Contributor{}) && !slices.Contains(h.Contributors, maker) {
			h.Contributors = append(h.Contributors, maker)
		}
	}
}
