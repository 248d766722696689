package source

import "slices"

// Span is the commits that "git log Since..Head -- Paths" lists.
type Span struct {
	// Since is empty if only the latest commit is wanted.
	Since, Head string
	// Paths are files or directories. "" is the whole repository.
	Paths []string
}

// Maker is an author, committer or pusher of a commit. If the host cannot match the person to an account, only the name
// and email address in the commit are known.
type Maker struct {
	// Account is the host's id for the person's account. If it is set, Name is the account's login.
	Account string
	Name    string
	Email   string
}

// History lists who made the commits of a [Span].
type History struct {
	Makers []Maker
	// Cut is true if the span has more commits than were read.
	Cut bool
}

// Add adds makers to the history, skipping duplicates.
func (h *History) Add(makers ...Maker) {
	for _, maker := range makers {
		if maker != (Maker{}) && !slices.Contains(h.Makers, maker) {
			h.Makers = append(h.Makers, maker)
		}
	}
}
