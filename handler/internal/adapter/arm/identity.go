package arm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azarm "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	blobActions        = "Microsoft.Storage/storageAccounts/blobServices/containers/blobs/"
	maxPermissionPages = 20
)

// Identity asks Resource Manager what one service principal can reach.
type Identity struct {
	clientID   string
	credential azcore.TokenCredential
	client     *azarm.Client
}

// NewIdentity returns the identity of a credential. It makes no call.
func NewIdentity(clientID string, credential azcore.TokenCredential, transport policy.Transporter) (*Identity, error) {
	client, err := azarm.NewClient("plangate", "v1.0.0", credential, clientOptions(transport))
	if err != nil {
		return nil, fmt.Errorf("making a Resource Manager client: %w", err)
	}
	return &Identity{clientID: clientID, credential: credential, client: client}, nil
}

// SignIn checks that Entra ID accepts the credential.
func (i *Identity) SignIn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	_, err := i.credential.GetToken(ctx,
		policy.TokenRequestOptions{Scopes: []string{"https://management.core.windows.net//.default"}})
	return i.explain(err, "", "")
}

// ReadSubscription checks that the identity can see a subscription. A role on anything in the subscription is enough.
func (i *Identity) ReadSubscription(ctx context.Context, id string) error {
	scope := "/subscriptions/" + url.PathEscape(id)
	return i.explain(i.get(ctx, i.address(scope, "2022-12-01"), &struct{}{}), "the subscription "+id, scope)
}

// ReadGroup checks that a resource group exists, and that the identity may read it.
func (i *Identity) ReadGroup(ctx context.Context, subscription, name string) error {
	scope := "/subscriptions/" + url.PathEscape(subscription) + "/resourceGroups/"
	err := i.get(ctx, i.address(scope+url.PathEscape(name), "2021-04-01"), &struct{}{})
	return i.explain(err, fmt.Sprintf("the resource group %q", name), scope+name)
}

// permission lists the data actions that one role allows and excludes.
type permission struct {
	DataActions    []string `json:"dataActions"`
	NotDataActions []string `json:"notDataActions"`
}

// CheckBlobAccess checks that the identity's roles allow it to read and write a container's blobs. It does not access
// any blob.
func (i *Identity) CheckBlobAccess(ctx context.Context, c Container) error {
	roles, err := i.permissions(ctx, c.ID())
	if err != nil {
		return i.explain(err, fmt.Sprintf("its roles on the container %q", c.Name), c.AccountID())
	}
	for _, verb := range []string{"read", "write"} {
		if !slices.ContainsFunc(roles, func(p permission) bool { return p.allows(blobActions + verb) }) {
			return problem.New(problem.Invalid, "state_unreachable", "The connection's identity may not %s the blobs in "+
				"%q; Owner and Contributor do not allow that. Run this, and allow a few minutes: %s",
				verb, c.Name, assignRole(i.clientID, "Storage Blob Data Contributor", c.ID()))
		}
	}
	return nil
}

// permissions lists the identity's permissions at a scope. It follows a link to the next page only if the link stays on
// Resource Manager, because the request carries the identity's token.
func (i *Identity) permissions(ctx context.Context, scope string) (all []permission, err error) {
	next := i.address(scope+"/providers/Microsoft.Authorization/permissions", "2022-04-01")
	for range maxPermissionPages {
		var page struct {
			Value    []permission `json:"value"`
			NextLink string       `json:"nextLink"`
		}
		if err := i.get(ctx, next, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Value...)
		next = page.NextLink
		if next == "" {
			return all, nil
		}
		if link, err := url.Parse(next); err != nil || "https://"+link.Hostname() != i.client.Endpoint() {
			break
		}
	}
	return nil, errors.New("the list of permissions links to another host, or has too many pages")
}

func assignRole(clientID, role, scope string) string {
	return fmt.Sprintf("az role assignment create --assignee %s --role '%s' --scope '%s'", clientID, role, scope)
}

func (p permission) allows(action string) bool {
	covers := func(pattern string) bool {
		expression := "(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$"
		matched, _ := regexp.MatchString(expression, action) // An invalid pattern matches nothing.
		return matched
	}
	return slices.ContainsFunc(p.DataActions, covers) && !slices.ContainsFunc(p.NotDataActions, covers)
}

func (i *Identity) address(path, version string) string {
	return runtime.JoinPaths(i.client.Endpoint(), path) + "?api-version=" + version
}

func (i *Identity) get(ctx context.Context, address string, into any) error {
	request, err := runtime.NewRequest(ctx, http.MethodGet, address)
	if err != nil {
		return err
	}
	response, err := i.client.Pipeline().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return runtime.NewResponseError(response)
	}
	return runtime.UnmarshalAsJSON(response, into)
}

// explain turns a failed call into a problem. The problem includes Azure's error code but not Azure's message, which
// may quote the request. what names the object that was read, and scope is where a role is needed to read it.
func (i *Identity) explain(err error, what, scope string) error {
	if err == nil {
		return nil
	}
	if refusal := asRejectedCredential(err); refusal != nil {
		return refusal
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !ok:
		return problem.New(problem.Upstream, "azure_failed",
			"Azure gave no usable answer. Check the connection's tenant_id and that the service can connect to Azure, "+
				"then try again.")
	case answer.StatusCode == http.StatusForbidden:
		return problem.New(problem.Invalid, "permission_missing", "The connection's identity may not read %s. "+
			"Check the name, or give it a role there, such as: %s", what, assignRole(i.clientID, "Reader", scope))
	case answer.StatusCode == http.StatusNotFound:
		return problem.New(problem.Invalid, "not_found_in_azure", "Azure does not show %s to the connection's identity "+
			"(%s). Check the name, and that the identity has a role there.", what, answer.ErrorCode)
	}
	return problem.New(problem.Upstream, "azure_failed",
		"Azure could not show %s: it answered %d %s. Try again.", what, answer.StatusCode, answer.ErrorCode)
}
