package deployment

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/staging"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// maxFormerSecrets limits [Content.FormerSecrets], since an operation reads each of them from the vault.
const maxFormerSecrets = 20

const secretRow = "secret"

// newSecret is a value that is not in the vault yet. Once it is stored, its reference is written to refs[name].
type newSecret struct {
	name  string
	value secret.Value
	refs  map[string]secret.Ref
}

// newKey returns a new deployment key, from which the deployment's nonces and redaction digests are derived.
func newKey() secret.Value { return secret.New(rand.Text() + rand.Text()) }

func (s *Service) beginStaging(record Record) *staging.Change {
	return staging.New(s.Records.ledger, s.Vault).Begin(record.Tenant, record.Partition())
}

// transact is [Records.Transact] for a change that may store new secrets.
func (s *Service) transact(ctx context.Context, record Record, change func(*Tx) error) (Record, error) {
	staged := s.beginStaging(record)
	defer staged.Close(ctx)
	return s.Records.Transact(ctx, record.Tenant, record.ID, func(tx *Tx) error {
		tx.staged = staged
		return change(tx)
	})
}

// storeSecrets puts the edit's new secrets in the vault, where they stay only if tx commits. It erases no replaced
// secret, because an earlier revision can be restored with its secrets.
func (e *edit) storeSecrets(ctx context.Context, tx *Tx) error {
	label := func(i int) string { return fmt.Sprintf("%s (%d)", e.secrets[i].name, i+1) }
	values := make(map[string]secret.Value, len(e.secrets))
	for i, s := range e.secrets {
		values[label(i)] = s.value
	}
	refs, err := tx.staged.Stage(ctx, tx.Tx.Tx, values)
	if err != nil {
		return err
	}
	for i, s := range e.secrets {
		ref := refs[label(i)]
		// The row lets the deployment's deletion find the secrets of all its revisions.
		key := store.Key(secretRow, string(ref))
		if err := store.Save(ctx, e.Records.ledger.Table(), e.record.Partition(), key, ref); err != nil {
			return err
		}
		s.refs[s.name] = ref
	}
	return nil
}

// rememberSecrets keeps the references of the secret inputs and variables that an edit replaces or removes. The state
// may still hold an old value without marking it sensitive, so that value must still be redacted.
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

// formerSecretTexts returns every string in the content's former secrets, for redaction.
func (s *Service) formerSecretTexts(ctx context.Context, tenant string, content Content) (texts []string, _ error) {
	for _, ref := range content.FormerSecrets {
		value, err := s.Vault.Get(ctx, tenant, ref)
		if err != nil {
			return nil, fmt.Errorf("reading a former secret: %w", err)
		}
		texts = rootmodule.AppendJSONTexts(texts, json.RawMessage(value.Reveal()))
	}
	return texts, nil
}
