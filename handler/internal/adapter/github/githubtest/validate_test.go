package githubtest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTrafficThatDepartsFromGitHubsDescriptionIsNoticed(t *testing.T) {
	op := loadDescription(t).operation("POST " + repoPath + "/statuses/{sha}")
	request := func(query, body string) *http.Request {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/"+query, strings.NewReader(body))
		r.Header.Set("Content-Type", jsonType)
		r.Header.Set("X-GitHub-Api-Version", "2022-11-28")
		for _, name := range []string{"owner", "repo", "sha"} {
			r.SetPathValue(name, "x")
		}
		return r
	}
	_, err := op.checkRequest(request("", `{"state":"success"}`))
	assert.NoError(t, err)
	for want, r := range map[string]*http.Request{
		"allowed values":      request("", `{"state":"succeeded"}`),
		`"state" is missing`:  request("", `{}`),
		`no property "url"`:   request("", `{"state":"success","url":"x"}`),
		`no parameter "page"`: request("?page=1", `{"state":"success"}`),
	} {
		_, err := op.checkRequest(r)
		assert.ErrorContains(t, err, want)
	}
	for want, a := range map[string]answer{
		"status is not supported": {Status: http.StatusOK, Body: object{}},
		"must be an integer":      {Status: http.StatusCreated, Body: object{"id": "1"}},
		`no property "number"`:    {Status: http.StatusCreated, Body: object{"number": 1}},
	} {
		_, err := op.checkAnswer(request("", ""), a)
		assert.ErrorContains(t, err, want)
	}
}
