package registry

import (
	"net/http"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/module"
)

func isServed(release module.Release) bool {
	return release.Status == module.Approved || release.Status == module.Deprecated
}

// authenticate checks that a request comes from a member of a tenant. It returns that tenant, and the name of the
// module in the request's path.
func (r *Registry) authenticate(request *http.Request) (tenant, name string, _ error) {
	scheme, bearer, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	bearer = strings.TrimSpace(bearer)
	if !strings.EqualFold(scheme, "Bearer") || bearer == "" {
		return "", "", problem.New(problem.Unauthenticated, "unauthenticated",
			"The registry needs a token of the API. Put it in a credentials block for %q in the engine's CLI "+
				"configuration, or in that host's TF_TOKEN_ variable.", Host(r.config.URL))
	}
	caller, err := r.config.Caller(request.Context(), bearer)
	if err != nil {
		return "", "", err
	}
	return caller.Tenant, strings.ToLower(request.PathValue("name")), caller.RequireMember()
}
