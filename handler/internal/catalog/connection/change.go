package connection

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// maxSentences limits the size of a change, because it is copied into the record of each plan that shows it.
const maxSentences = 20

// Change describes how one person has changed the identity that a connection signs in as. Rotating a secret does not
// count as a change.
type Change struct {
	Connection string         `json:"connection"`
	By         evidence.Actor `json:"by"`
	Sentences  []string       `json:"changes" doc:"One sentence for each change, oldest first. Only the first 20 are listed; the tenant's evidence has them all."`
}

// describeChange compares the connection with its previous version. If the identity differs, it sets SettingsVersion
// and returns the differences. It returns nil if only the values of secrets differ.
func (c *Connection) describeChange(before Connection, by evidence.Actor) *Change {
	if c.Identity() == before.Identity() {
		return nil
	}
	c.SettingsVersion = c.Version
	var sentences []string
	add := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		if was, had := before.Settings[name]; !had {
			add("%.200s is set to %.200q", name, c.Settings[name])
		} else if was != c.Settings[name] {
			add("%.200s changes from %.200q to %.200q", name, was, c.Settings[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.Settings)) {
		if _, kept := c.Settings[name]; !kept {
			add("%.200s is removed", name)
		}
	}
	for _, name := range c.SecretNames {
		if !slices.Contains(before.SecretNames, name) {
			add("the secret %.200s is added", name)
		}
	}
	for _, name := range before.SecretNames {
		if !slices.Contains(c.SecretNames, name) {
			add("the secret %.200s is removed", name)
		}
	}
	return &Change{Connection: c.Name, By: by, Sentences: shorten(sentences)}
}

func shorten(sentences []string) []string {
	if len(sentences) <= maxSentences {
		return sentences
	}
	return append(sentences[:maxSentences:maxSentences], "and more, which the tenant's evidence shows")
}

// ChangesSince returns the changes made to a connection after version since, with one entry for each person.
func (s *Service) ChangesSince(ctx context.Context, tenant string, c Connection, since int) ([]Change, error) {
	if c.SettingsVersion <= since {
		return nil, nil
	}
	versions, err := store.LoadAll[version](ctx, s.ledger.Table(), catalog.Partition(tenant),
		store.Range{Prefix: versionPrefix(c.ID)})
	var changes []Change
	for _, v := range versions {
		if v.Change == nil || v.Number <= since || v.Number > c.Version {
			continue
		}
		if i := slices.IndexFunc(changes, func(other Change) bool { return other.By == v.Change.By }); i >= 0 {
			changes[i].Sentences = shorten(append(changes[i].Sentences, v.Change.Sentences...))
		} else {
			changes = append(changes, *v.Change)
		}
	}
	return changes, err
}
