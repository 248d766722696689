package arm

import (
	"fmt"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"

	"github.com/plangate/plangate/handler/internal/catalog/state"
)

// MinRetentionDays is how long deleted state must stay recoverable.
const MinRetentionDays = 14

// Protection is a storage setting that state needs. The values appear in the API, so they must never be renamed.
type Protection string

// The protections.
const (
	SharedKeysOff       Protection = "shared_keys_off"
	MinimumTLS          Protection = "minimum_tls"
	AccountPrivate      Protection = "account_private"
	Versioning          Protection = "versioning"
	BlobSoftDelete      Protection = "blob_soft_delete"
	ContainerSoftDelete Protection = "container_soft_delete"
	ContainerPrivate    Protection = "container_private"
)

// Protections lists every protection, in the order in which gaps are reported.
func Protections() []Protection {
	return []Protection{
		SharedKeysOff, MinimumTLS, AccountPrivate, Versioning, BlobSoftDelete, ContainerSoftDelete, ContainerPrivate,
	}
}

func (p Protection) gap(message, fix string) state.Gap {
	return state.Gap{Protection: string(p), Message: message, Fix: fix}
}

// accountGaps treats an absent setting as its least safe value. That includes public access, for which Azure has
// documented both defaults.
func (c Container) accountGaps(account armstorage.AccountProperties) []state.Gap {
	var gaps []state.Gap
	fail := func(protection Protection, flags, message string) {
		gaps = append(gaps, protection.gap(message, c.az("account update", "--name", flags)))
	}
	if valueOr(account.AllowSharedKeyAccess, true) {
		fail(SharedKeysOff, "--allow-shared-key-access false",
			"The account accepts shared keys, so anyone with a key can read and change state without signing in.")
	}
	modern := []armstorage.MinimumTLSVersion{armstorage.MinimumTLSVersionTLS12, armstorage.MinimumTLSVersionTLS13}
	if tls := valueOr(account.MinimumTLSVersion, armstorage.MinimumTLSVersionTLS10); !slices.Contains(modern, tls) {
		fail(MinimumTLS, "--min-tls-version TLS1_2",
			fmt.Sprintf("The account accepts %s, and state needs TLS 1.2 or later.", tls))
	}
	if valueOr(account.AllowBlobPublicAccess, true) {
		fail(AccountPrivate, "--allow-blob-public-access false",
			"The account lets containers be made public, which would publish the secrets in state.")
	}
	return gaps
}

func (c Container) serviceGaps(service armstorage.BlobServicePropertiesProperties) []state.Gap {
	var gaps []state.Gap
	fail := func(protection Protection, flags, message string) {
		fix := c.az("account blob-service-properties update", "--account-name", flags)
		gaps = append(gaps, protection.gap(message, fix))
	}
	retain := func(protection Protection, policy *armstorage.DeleteRetentionPolicy, what, flag string) {
		if days := retentionDays(policy); days < MinRetentionDays {
			fail(protection, fmt.Sprintf("--enable-%s true --%[1]s-days %d", flag, MinRetentionDays),
				fmt.Sprintf("Soft delete keeps a %s for %d of the %d days that state needs.", what, days, MinRetentionDays))
		}
	}
	if !valueOr(service.IsVersioningEnabled, false) {
		fail(Versioning, "--enable-versioning true", "Blob versioning is off, so overwritten state cannot be restored.")
	}
	retain(BlobSoftDelete, service.DeleteRetentionPolicy, "blob", "delete-retention")
	retain(ContainerSoftDelete, service.ContainerDeleteRetentionPolicy, "container", "container-delete-retention")
	return gaps
}

// containerGaps suggests `az rest` as the fix, because `az storage container set-permission` needs a shared key, and
// `az storage container-rm update --public-access off` has been reported to succeed without changing anything.
func (c Container) containerGaps(container armstorage.ContainerProperties) []state.Gap {
	if valueOr(container.PublicAccess, armstorage.PublicAccessNone) == armstorage.PublicAccessNone {
		return nil
	}
	return []state.Gap{ContainerPrivate.gap(
		"The container is set to allow anonymous reads, which would publish the secrets in state.",
		"az rest --method patch --url '"+c.ID()+`?api-version=2024-01-01' --body '{"properties":{"publicAccess":"None"}}'`,
	)}
}

func retentionDays(policy *armstorage.DeleteRetentionPolicy) int32 {
	if policy == nil || !valueOr(policy.Enabled, false) {
		return 0
	}
	return valueOr(policy.Days, 0)
}

func valueOr[T any](value *T, absent T) T {
	if value == nil {
		return absent
	}
	return *value
}
