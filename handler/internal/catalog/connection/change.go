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

// maxSentences keeps a change within the records of the plans that show it.
const maxSentences = 20

// Change is what one person has changed of whom a connection acts as. Rotating a secret is none.
type Change struct {
	Connection string         `json:"connection"`
	By         evidence.Actor `json:"by"`
	Sentences  []string       `json:"changes" doc:"In words, oldest first. Past 20, the rest is in the tenant's evidence."`
}

// noteChange compares the connection with what it was before its latest version. It returns nil if only secrets differ.
func (c *Connection) noteChange(before Connection, by evidence.Actor) *Change {
	if c.Identity() == before.Identity() {
		return nil
	}
	c.SettingsVersion = c.Version
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		if was, had := before.Settings[name]; !had {
			say("%.200s is set to %.200q", name, c.Settings[name])
		} else if was != c.Settings[name] {
			say("%.200s changes from %.200q to %.200q", name, was, c.Settings[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.Settings)) {
		if _, kept := c.Settings[name]; !kept {
			say("%.200s is removed", name)
		}
	}
	for _, name := range c.SecretNames {
		if !slices.Contains(before.SecretNames, name) {
			say("the secret %.200s is added", name)
		}
	}
	for _, name := range before.SecretNames {
		if !slices.Contains(c.SecretNames, name) {
			say("the secret %.200s is removed", name)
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

// ChangesSince returns the changes in a connection's versions after one, with one entry for each who made any.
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
