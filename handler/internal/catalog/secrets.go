package catalog

import (
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/staging"
)

// BeginSecretChange starts a change to the secrets that a tenant's catalog records refer to. The caller must close it.
func BeginSecretChange(ledger *evidence.Ledger, vault secret.Vault, tenant string) *staging.Change {
	return staging.New(ledger, vault).Begin(tenant, Partition(tenant))
}
