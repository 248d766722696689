package azuredevops

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	ado "github.com/microsoft/azure-devops-go-api/azuredevops/v7"
)

var errIncomplete = errors.New("the response lacks fields that Azure DevOps always sends")

// withRouteCheck makes a client validate the list of API routes that the SDK requests before its first call. The SDK
// caches that list for the life of the process, even if the list is empty, and panics on an entry with a missing field.
func withRouteCheck(client *http.Client) *http.Client {
	client.Transport = routeChecker{client.Transport}
	return client
}

type routeChecker struct{ next http.RoundTripper }

func (c routeChecker) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil || request.Method != http.MethodOptions {
		return response, err
	}
	defer response.Body.Close()
	var routes struct {
		Value []ado.ApiResourceLocation `json:"value"`
	}
	body, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &routes)
	}
	routes.Value = slices.DeleteFunc(routes.Value, isIncomplete)
	if err != nil || len(routes.Value) == 0 {
		return nil, errIncomplete
	}
	body, err = json.Marshal(routes)
	if err != nil {
		return nil, err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

func isIncomplete(r ado.ApiResourceLocation) bool {
	texts := []*string{r.Area, r.ResourceName, r.RouteTemplate, r.MinVersion, r.MaxVersion, r.ReleasedVersion}
	return r.Id == nil || r.ResourceVersion == nil || slices.Contains(texts, nil)
}
