// Package azure implements the store on Azure Table and Blob storage.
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

// namePattern matches names that are valid both for a table and for a container.
var namePattern = regexp.MustCompile(`^[a-z][a-z0-9]{2,62}$`)

// Options adjust the store beyond what [Settings] say. The zero value is right for production.
type Options struct {
	// Name is the name of both the table and the container. It defaults to "plangate".
	Name string
	// Transport replaces the SDK's HTTP client.
	Transport policy.Transporter
	// Credential replaces the identity that keyless settings name.
	Credential azcore.TokenCredential
}

// Open returns the store in a storage account. It makes no network call. The first write creates the table or the
// container.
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
	tables, err := tableService(settings, options)
	if err != nil {
		return store.Store{}, fmt.Errorf("opening the storage account: %w", err)
	}
	containers, err := blobService(settings, options)
	if err != nil {
		return store.Store{}, fmt.Errorf("opening the storage account: %w", err)
	}
	return store.Store{
		Table: &table{client: tables.NewClient(name)},
		Blobs: &blobs{client: containers.NewContainerClient(name)},
	}, nil
}

// NewCredential returns the managed identity that the settings name, or else azidentity's default chain, as the
// Functions host does. If transport is nil, the SDK uses its own.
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

// perTryPolicy adapts a function to a policy that the SDK runs each time that it sends or resends a request.
type perTryPolicy func(*policy.Request) (*http.Response, error)

func (p perTryPolicy) Do(req *policy.Request) (*http.Response, error) { return p(req) }

func (o Options) client(tryTimeout time.Duration, policies ...perTryPolicy) azcore.ClientOptions {
	options := azcore.ClientOptions{
		Transport: o.Transport,
		Retry:     policy.RetryOptions{MaxRetries: maxRetries, RetryDelay: retryDelay, TryTimeout: tryTimeout},
	}
	for _, p := range append(policies, hideSignature) {
		options.PerRetryPolicies = append(options.PerRetryPolicies, p)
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

// hasCode reports whether err is a response from Azure with one of the given error codes. The HTTP status is not
// enough, because a 404 from a wrong endpoint must not be mistaken for a missing record.
func hasCode(err error, codes ...string) bool {
	response, ok := errors.AsType[*azcore.ResponseError](err)
	return ok && slices.Contains(codes, response.ErrorCode)
}

// wrapError adds what was being done to an error and, if Azure refused the credential, how to fix that. It returns nil
// if err is nil.
func wrapError(err error, doing, role string) error {
	if err == nil {
		return nil
	}
	response, ok := errors.AsType[*azcore.ResponseError](err)
	if ok && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("%s: the storage account refused access (%s); check its firewall, and that the key or "+
			"signature in %s is current or the identity has the role %s", doing, response.ErrorCode, storageSetting, role)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
