package deployment

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/rootmodule"
	"github.com/plangate/plangate/handler/internal/secret"
)

// maxFormerSecrets bounds the vault reads of an operation.
const maxFormerSecrets = 20

// rememberSecrets keeps the secret inputs and variables that an edit replaces or removes. A copy of one can stay in
// the state, unmarked, and must still be redacted.
func (c *Content) rememberSecrets(before Content) {
	current := c.secretRefs()
	former := slices.DeleteFunc(slices.Concat(before.secretRefs(), before.FormerSecrets),
		func(ref secret.Ref) bool { return slices.Contains(current, ref) })
	c.FormerSecrets = former[:min(len(former), maxFormerSecrets)]
}

func (c Content) secretRefs() (refs []secret.Ref) {
	for _, r := range c.Resources {
		refs = append(refs, slices.Sorted(maps.Values(r.Secrets))...)
	}
	return slices.Concat(refs, slices.Sorted(maps.Values(c.VariableSecrets)), slices.Sorted(maps.Values(c.SharedSecrets)))
}

// formerTexts returns the texts in the content's former secrets.
func (s *Service) formerTexts(ctx context.Context, tenant string, content Content) (texts []string, _ error) {
	for _, ref := range content.FormerSecrets {
		value, err := s.Vault.Get(ctx, tenant, ref)
		if err != nil {
			return nil, fmt.Errorf("reading a former secret: %w", err)
		}
		texts = rootmodule.AppendJSONTexts(texts, json.RawMessage(value.Reveal()))
	}
	return texts, nil
}
