package source

import "slices"

// Span is the commits that "git log Since..Head -- Paths" lists.
type Span struct {
	// Since is empty if only the latest commit is wanted.
	Since, Head string
	// Paths are files or directories. "" is the whole repository.
	Paths []string
}

// Maker is someone whom a host names for a commit: an account of the host's, or else only what the commit says.
type Maker struct {
	// Account is the host's own id for the account, whose login is then the Name.
	Account string
	Name    string
	Email   string
}

// History is who made the commits of a [Span].
type History struct {
	Makers []Maker
	// Cut is true if the span has more commits than were read.
	Cut bool
}

// Add counts makers, each once.
func (h *History) Add(makers ...Maker) {
	for _, maker := range makers {
		if maker != (Maker{}) && !slices.Contains(h.Makers, maker) {
			h.Makers = append(h.Makers, maker)
		}
	}
}
