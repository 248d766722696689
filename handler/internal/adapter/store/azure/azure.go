// Package azure is the store on Azure Table and Blob storage.
package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	defaultName  = "plangate"
	maxRetries   = 4
	retryDelay   = 100 * time.Millisecond
	tableTimeout = 30 * time.Second
	blobTimeout  = 2 * time.Minute
)

// namePattern is what the rules for a table's name and a container's have in common.
var namePattern = regexp.MustCompile(`^[a-z][a-z0-9]{2,62}$`)

// Options are the choices that the settings leave open. The zero value is right for production.
type Options struct {
	// Name is that of the table and of the container; "plangate" if empty.
	Name string
	// Transport replaces the SDK's HTTP client.
	Transport policy.Transporter
	// Credential replaces the identity that keyless settings name.
	Credential azcore.TokenCredential
}

// Open returns the store in an account. It makes no call: the first write creates the table or the container.
func Open(settings Settings, options Options) (store.Store, error) {
	name := cmp.Or(options.Name, defaultName)
	if !namePattern.MatchString(name) {
		return store.Store{}, fmt.Errorf(
			"%q cannot name a table and a container: use 3 to 63 lower-case letters and digits, a letter first", name)
	}
	if settings.TableURL == "" || settings.BlobURL == "" {
		return store.Store{}, ErrNotConfigured
	}
	if settings.Keyless() && options.Credential == nil {
		var err error
		options.Credential, err = settings.NewCredential(options.Transport)
		if err != nil {
			return store.Store{}, err
		}
	}
	tables, tableErr := tableService(settings, options)
	containers, blobErr := blobService(settings, options)
	if err := cmp.Or(tableErr, blobErr); err != nil {
		return store.Store{}, fmt.Errorf("opening the storage account: %w", err)
	}
	return store.Store{
		Table: &table{client: tables.NewClient(name)},
		Blobs: &blobs{client: containers.NewContainerClient(name)},
	}, nil
}

// NewCredential returns the managed identity that the settings name, or else azidentity's default chain, as the
// Functions host does. A nil transport is the SDK's own.
func (s Settings) NewCredential(transport policy.Transporter) (azcore.TokenCredential, error) {
	client := azcore.ClientOptions{Transport: transport}
	if !s.ManagedIdentity {
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: client})
	}
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: client}
	if s.ClientID != "" {
		options.ID = azidentity.ClientID(s.ClientID)
	}
	return azidentity.NewManagedIdentityCredential(options)
}

func tableService(s Settings, o Options) (*aztables.ServiceClient, error) {
	options := &aztables.ClientOptions{ClientOptions: o.client(tableTimeout, countSends, exposeBatchFailure)}
	switch {
	case s.Keyless():
		return aztables.NewServiceClient(s.TableURL, o.Credential, options)
	case s.Key.IsZero():
		return aztables.NewServiceClientWithNoCredential(s.TableURL+"/?"+s.SAS.Reveal(), options)
	}
	key, err := aztables.NewSharedKeyCredential(s.Account, s.Key.Reveal())
	if err != nil {
		return nil, err
	}
	return aztables.NewServiceClientWithSharedKey(s.TableURL, key, options)
}

func blobService(s Settings, o Options) (*service.Client, error) {
	options := &service.ClientOptions{ClientOptions: o.client(blobTimeout)}
	switch {
	case s.Keyless():
		return service.NewClient(s.BlobURL, o.Credential, options)
	case s.Key.IsZero():
		return service.NewClientWithNoCredential(s.BlobURL+"/?"+s.SAS.Reveal(), options)
	}
	key, err := service.NewSharedKeyCredential(s.Account, s.Key.Reveal())
	if err != nil {
		return nil, err
	}
	return service.NewClientWithSharedKeyCredential(s.BlobURL, key, options)
}

// step is a policy of the SDK's pipeline that runs for every try of a request.
type step func(*policy.Request) (*http.Response, error)

func (s step) Do(req *policy.Request) (*http.Response, error) { return s(req) }

func (o Options) client(tryTimeout time.Duration, steps ...step) azcore.ClientOptions {
	options := azcore.ClientOptions{
		Transport: o.Transport,
		Retry:     policy.RetryOptions{MaxRetries: maxRetries, RetryDelay: retryDelay, TryTimeout: tryTimeout},
	}
	for _, s := range append(steps, hideSignature) {
		options.PerRetryPolicies = append(options.PerRetryPolicies, s)
	}
	return options
}

// hideSignature keeps a shared access signature out of logs: a network error quotes the whole URL.
func hideSignature(req *policy.Request) (*http.Response, error) {
	resp, err := req.Next()
	if failure, ok := errors.AsType[*url.Error](err); ok {
		failure.URL, _, _ = strings.Cut(failure.URL, "?")
	}
	return resp, err
}

// hasCode reports whether err is the service's answer with one of the codes. A status alone is not enough: a 404 from
// a wrong endpoint must not pass for a missing record.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	return ok && slices.Contains(codes, answer.ErrorCode)
}

// explain says what was being done, and what to do about a refused credential. It passes nil on.
func explain(err error, doing, role string) error {
	if err == nil {
		return nil
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if ok && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("%s: the storage account refused access (%s); check its firewall, and that the key or "+
			"signature in %s is current or the identity has the role %s", doing, answer.ErrorCode, variable, role)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
