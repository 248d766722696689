package catalog

import (
	"regexp"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// Meta is what every record on a shelf embeds.
type Meta struct {
	Name      string         `json:"name"`
	Edition   Edition        `json:"edition" doc:"Rises with every change. It is the ETag, for If-Match."`
	CreatedAt time.Time      `json:"created_at"`
	UpdatedAt time.Time      `json:"updated_at"`
	UpdatedBy evidence.Actor `json:"updated_by"`
}

func (m *Meta) meta() *Meta { return m }

// ETag returns the edition that an update may ask for with If-Match.
func (m Meta) ETag() Edition { return m.Edition }

// Edition counts the changes to a record, from 1.
type Edition int

// AnyEdition is the precondition that always holds.
const AnyEdition Edition = 0

// Match refuses a change that was based on another edition than the current one.
func (e Edition) Match(current Edition, kind, name string) error {
	if e == AnyEdition || e == current {
		return nil
	}
	return problem.New(problem.Stale, "stale",
		"The %s %q has changed since you read it. Read it again, and repeat your change with If-Match: \"%d\".",
		kind, name, current)
}

var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?$`)

// CheckName records a fault unless name is fit for URLs, commands and storage keys.
func CheckName(field, name string, faults *problem.Fields) {
	if !namePattern.MatchString(name) {
		faults.Add(field, "use 1 to 63 lower-case letters, digits, hyphens and underscores, "+
			"with a letter or digit at each end, such as billing-prod")
	}
}

// NotFound returns the problem of a missing record.
func NotFound(kind, name string) error {
	return problem.New(problem.NotFound, "not_found", "There is no %s %q. Check the name against the list.", kind, name)
}

// Taken returns the problem of a name that is in use.
func Taken(kind, name string) error {
	return problem.New(problem.Conflict, "name_taken",
		"There is already a %s %q. Choose another name, or update that one.", kind, name)
}
