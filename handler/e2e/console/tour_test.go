package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// addEveryState adds deployments, versions and upgrades in every state that their pages can show.
func (e estate) addEveryState(t *testing.T) {
	t.Helper()
	infra := e.addEverythingThatWaits(t)
	infra.setDisabled(true)
	infra.push("third")
	e.deployer.Deploy("empty", devtest.Definition("dev"))
	e.drifted("drifted")
	e.addWhatLiesBetween()
	e.failedToDestroy("half-gone")
	e.plannedToDestroy("doomed")
	e.approver.Must("POST "+devtest.At(e.planned("rejected"), "approvals"),
		object{"decision": "reject", "comment": "Not now"})
	e.approver.Approve(e.planned("approved"))
	e.PlayApply(e.approver.Approve(e.planned("stopped")), devtest.Creating("something else"))
	e.planned("stale")
	e.deployer.Must("PUT /deployments/stale/resources/site", devtest.Resource("site", "web", object{"note": "edited"}))
	e.admin.Must("POST /guardrails", object{
		"name": "never", "scope": object{"deployments": []string{"blocked"}},
		"files": object{"policy.rego": "package main\ndeny contains \"not today\""},
	})
	e.planned("blocked")
	e.admin.Publish("old", map[string]string{"main.tf": web})
	e.deployer.Deploy("revoked", devtest.Definition("test"), devtest.Resource("site", "old", nil))
	e.PlayPlan("revoked", devtest.Creating("x"))
	e.admin.Must("POST /modules/old/versions/1.0.0/revoke", object{"reason": "It opens port 22"})
	e.admin.Release("web", "2.0.0", e.modules.Commit(map[string]string{"more.tf": `variable "needed" {}`}))
	e.deployer.Must("POST /upgrades",
		object{"name": "refused", "modules": object{"web": "2.0.0"}, "deployments": []string{"drifted"}})
	e.admin.Must("PUT /environments/prod/freeze", object{"reason": "Year end"})
	e.deploy("running")
	e.deployer.Start("running", operation.Request{Kind: protocol.Plan})
	e.grant("newcomer", "admin", "environment", "test")
}

// touredRoles lists the identities of dev mode that a tour signs in as, the admin first. In a tour, the newcomer is the
// admin of one environment. Each crawl takes long under the race detector, so a full tour is made only on request.
func touredRoles(usual ...string) []string {
	if !testenv.Long() && os.Getenv("PLANGATE_SCREENSHOTS") == "" {
		return usual
	}
	return []string{"admin", "newcomer", "policy-admin", "module-owner", "approver", "deployer", "viewer"}
}

var (
	link       = regexp.MustCompile(`<a [^>]*href="(/ui/[^"#]*)`)
	postButton = regexp.MustCompile(`(?s)<form class="post" method="post" action="([^"]*)">(.*?)</form>`)
	hidden     = regexp.MustCompile(`name="([^"]*)" value="([^"]*)"`)
	help       = regexp.MustCompile(`(?s)<p class="help"[^>]*>(.*?)</p>`)
	// apiHint matches what only the API's callers write: JSON, the keys of fields, and headers.
	apiHint = regexp.MustCompile(
		`[{}]|\[\]|\b[a-z]+_[a-z_]+\b|\b(null|true|false|absent|If-Match|ETag|PUT|GET|POST)\b|user:ID`)
)

// crawl returns every page that a visitor can reach by links.
func (v visitor) crawl() (pages []answer) {
	v.t.Helper()
	cameFrom := map[string]string{"/ui/deployments": "the start"}
	for queue := []string{"/ui/deployments"}; len(queue) > 0; queue = queue[1:] {
		page := v.get(queue[0])
		assert.Equal(v.t, http.StatusOK, page.status, "%s links to %s", cameFrom[queue[0]], queue[0])
		if page.header.Get("Content-Disposition") == "" {
			pages = append(pages, page)
		}
		for _, found := range link.FindAllStringSubmatch(page.body, -1) {
			// Evidence differs from page to page only in its filter.
			address := html.UnescapeString(found[1])
			if cameFrom[address] == "" && !strings.Contains(address, "/evidence?") && !strings.Contains(address, "/export?") {
				cameFrom[address], queue = queue[0], append(queue, address)
			}
		}
	}
	return pages
}

// TestNobodyIsOfferedWhatTheyMayNotUse follows every link, presses every button and submits every form, as each role.
func TestNobodyIsOfferedWhatTheyMayNotUse(t *testing.T) {
	testenv.Slow(t, "a crawl of the console for each role")
	for _, role := range touredRoles("newcomer", "deployer") {
		t.Run(role, func(t *testing.T) {
			e := newEstate(t)
			e.addEveryState(t)
			v := signIn(e.World, role)
			pages := v.crawl()
			// Revoking a role or disabling a user changes what is allowed, so that comes last.
			slices.SortStableFunc(pages, func(a, b answer) int {
				return strings.Count(a.path, "/settings/") - strings.Count(b.path, "/settings/")
			})
			for _, page := range pages {
				for _, text := range help.FindAllStringSubmatch(page.body, -1) {
					sentences, _, _ := strings.Cut(textOf(text[1]), "Default: ") // A default is the module's own value.
					assert.Empty(t, apiHint.FindString(sentences), "%s says: %s", page.path, sentences)
				}
				for _, button := range postButton.FindAllStringSubmatch(page.body, -1) {
					var fields []string
					for _, field := range hidden.FindAllStringSubmatch(button[2], -1) {
						fields = append(fields, field[1], html.UnescapeString(field[2]))
					}
					got := v.post(button[1], fields...)
					assert.NotEqual(t, http.StatusForbidden, got.status, "%s offers %s", page.path, textOf(button[2]))
				}
				if strings.Contains(page.body, `<form id="form"`) && !strings.Contains(page.path, "/roles/") {
					got := v.post(page.path, append([]string{"f.reason", "Because", "f.comment", "Because"}, fieldsOf(page)...)...)
					assert.NotEqual(t, http.StatusForbidden, got.status, "%s: %s", page.path, textOf(got.body))
				}
			}
		})
	}
}

// TestEveryStateFitsAPhone opens each distinct page of each role. With PLANGATE_SCREENSHOTS it saves their pictures.
func TestEveryStateFitsAPhone(t *testing.T) {
	e := newEstate(t)
	e.addEveryState(t)
	b := e.browse(t, "viewer", "/ui/")
	dir, shown := os.Getenv("PLANGATE_SCREENSHOTS"), map[string]bool{}
	for _, role := range touredRoles("admin") {
		for _, page := range signIn(e.World, role).crawl() {
			_, route := e.Service.Mux.Handler(httptest.NewRequestWithContext(t.Context(), http.MethodGet, page.path, nil))
			if key := route + lookOf(page); !shown[key] {
				shown[key] = true
				b.show(page.path, page.body)
				b.fitsAPhone(role+" "+page.path, dir)
			}
		}
	}
	assert.Greater(t, len(shown), 150)
}

var part = regexp.MustCompile(`class="(?:notice|badge|verdict) \w+"|class="button[^>]*>[^<\d]*|<form id="form"`)

// lookOf returns the kinds of notice, badge and button on a page. Two pages of a route that share it look alike.
func lookOf(page answer) string {
	parts := part.FindAllString(page.body, -1)
	for i, text := range parts {
		parts[i] = regexp.MustCompile(`(href|value|aria-label)="[^"]*"|Back to.*`).ReplaceAllString(text, "")
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), " ")
}

func (b tab) fitsAPhone(name, dir string) {
	b.t.Helper()
	for _, width := range []int64{390, 1360} {
		if width > 390 && dir == "" {
			continue
		}
		require.NoError(b.t, b.Look(width, 500, 1, false))
		assert.LessOrEqual(b.t, evaluate[int64](b, "document.documentElement.scrollWidth"), width, name)
		b.savePicture(dir, fmt.Sprint(width, " ", name))
	}
}
