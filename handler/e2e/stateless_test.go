package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestDevServesStatelessPlansOnRequestAndItsTimerDeletesThem(t *testing.T) {
	t.Parallel()
	var answer struct {
		Code string
		Data struct{ ID string }
	}
	post := func(w *devtest.World, kind, attributes string) int {
		body := fmt.Sprintf(`{"data": {"type": %q, "attributes": {%s}}}`, kind, attributes)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, w.URL+"/api/"+kind, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"X-Octopus-Url": {w.URL}, "X-Octopus-Apikey": {"API-UNCHECKED"}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
		return response.StatusCode
	}
	const plan = `"space_id": "Spaces-1", "configuration": "output \"a\" { value = 1 }"`
	assert.Equal(t, http.StatusNotFound, post(devtest.New(t, devtest.Options{}), "terraformplan", plan))

	w := devtest.New(t, devtest.Options{Settings: map[string]string{
		"PLANGATE_STATELESS_PROFILE": fmt.Sprintf(`{"provider": "hashicorp/random", "version": %q}`,
			testenv.Version(t, "random")),
		"SPACEBUILDER_TERRAFORM_PROVIDERS": filepath.Join(testenv.Root(t), ".tools", "providers"),
		"SPACEBUILDER_TOFU_PATH":           testenv.Tool(t, "tofu"),
		"PLANGATE_OCTOPUS_HOSTS":           "127.0.0.1",
		"DISABLE_VALIDATION":               "true",
	}})
	require.Equal(t, http.StatusCreated, post(w, "terraformplan", plan), answer.Code)
	apply := fmt.Sprintf(`"plan_id": %q`, answer.Data.ID)

	w.Clock.Advance(5 * time.Minute)
	post(w, "terraformapply", apply)
	assert.Equal(t, "plan_expired", answer.Code)
	w.Pass(0)
	post(w, "terraformapply", apply)
	assert.Equal(t, "plan_not_found", answer.Code)
}
