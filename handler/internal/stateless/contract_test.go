package stateless

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure/azuretest"
	"github.com/plangate/plangate/handler/internal/stateless/octopustest"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

func TestTheContractHoldsOnBothStores(t *testing.T) {
	t.Parallel()
	azuretest.Each(t, func(t *testing.T, s store.Store) {
		first := newWorldOn(t, s, nil)
		second := first.instance(t, nil)

		planned := first.with("Authorization", "Bearer "+octopustest.Token).plan(project(t))
		id := planned.created().ID
		checkPlanAnswer(t, first, planned)
		checkNothingReadableIsStored(t, first, id)
		checkOnlyItsCallerMayApply(t, second, id)
		checkItAppliesOnce(t, first, second, id)
		checkExpiryAndCleanup(t, first, id)
		checkAutoApplyFindsWhatExists(t, first)
	})
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func checkPlanAnswer(t *testing.T, w *world, planned reply) {
	t.Helper()
	text := planned.text("plan_text")
	assert.Equal(t, "application/vnd.api+json", planned.header.Get("Content-Type"))
	assert.Equal(t, typePlan, planned.Data.Type)
	assert.NoError(t, uuid.Validate(planned.Data.ID))
	assert.Equal(t, map[string]any{
		"plan_text": text, "server": digest(w.octopus.URL), "space_id": "Spaces-7",
		"created": w.clock.Now().Format(time.RFC3339Nano), "configuration": "", "plan": nil,
	}, planned.Data.Attributes)
	assert.Contains(t, text, "Plan: 4 to add, 0 to change, 0 to destroy.")
	assert.Empty(t, w.octopus.Names(), "planning creates nothing")
}

func checkNothingReadableIsStored(t *testing.T, w *world, given string) {
	t.Helper()
	id := planID(uuid.MustParse(given))
	row, err := w.store.Table.Get(t.Context(), partitionOf(id.hash()), recordRow)
	require.NoError(t, err)
	blob, err := w.store.Blobs.Get(t.Context(), blobOf(id.hash()))
	require.NoError(t, err)
	tasks, err := w.store.Table.List(t.Context(), "due", store.Range{})
	require.NoError(t, err)
	require.Len(t, tasks, 1)
	stored := string(row.Data) + string(blob) + tasks[0].Key + string(tasks[0].Data) + blobOf(id.hash())
	for _, text := range []string{given, "Users-1", "127.0.0.1", "Spaces-7", "saved", "main.tf", "Change Me!"} {
		assert.NotContains(t, stored, text)
	}

	caller, err := w.service.settings.callers.Identify(t.Context(), w.header)
	require.NoError(t, err)
	plan, err := w.service.planStore.get(t.Context(), id, caller)
	require.NoError(t, err)
	files := unzipped(t, plan.Saved)
	assert.Contains(t, files, "Checkout")
	assert.NotContains(t, files, octopustest.Token)
	assert.NotContains(t, files, octopustest.APIKey)
}

func unzipped(t *testing.T, archive []byte) string {
	t.Helper()
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	var all strings.Builder
	for _, file := range reader.File {
		content, err := file.Open()
		require.NoError(t, err)
		text, err := io.ReadAll(content)
		require.NoError(t, err)
		all.Write(text)
	}
	return all.String()
}

func checkOnlyItsCallerMayApply(t *testing.T, w *world, id string) {
	t.Helper()
	w.with("X-Octopus-ApiKey", octopustest.OtherUserKey).apply(id).refused(403, "plan_not_yours")
	w.with("X-Octopus-Url", octopustest.NewServer(t).URL).apply(id).refused(403, "plan_not_yours")
	w.with("X-Octopus-ApiKey", "API-REVOKED").apply(id).refused(401, "credential_refused")
	w.apply(uuid.NewString()).refused(404, "plan_not_found")
	w.apply("../"+id).refused(404, "plan_not_found")
	assert.Empty(t, w.octopus.Names())
}

func checkItAppliesOnce(t *testing.T, first, second *world, id string) {
	t.Helper()
	first.clock.Advance(lifetime - time.Second)
	var racers []<-chan reply
	for _, w := range []*world{first, second, first, second} {
		fresh := w.with("Authorization", "Bearer "+octopustest.FreshToken).with("X-Octopus-Url", w.octopus.URL+"/")
		racers = append(racers, inBackground(func() reply { return fresh.apply(id) }))
	}
	var winners []reply
	for _, racer := range racers {
		if r := receive(t, racer); r.status == http.StatusCreated {
			winners = append(winners, r)
		} else {
			r.refused(409, "plan_used")
		}
	}
	require.Len(t, winners, 1)
	applied := winners[0]
	assert.Equal(t, typeApply, applied.Data.Type)
	assert.NoError(t, uuid.Validate(applied.Data.ID))
	assert.Equal(t, id, applied.text("plan_id"))
	assert.Equal(t, digest(first.octopus.URL+"/"), applied.text("server"))
	assert.Contains(t, applied.text("apply_text"), "Apply complete! Resources: 4 added, 0 changed, 0 destroyed.")
	assert.ElementsMatch(t, []string{"Shop", "Test", "Checkout", "Database.Password"}, first.octopus.Names())
	assert.Equal(t, "Spaces-7", first.octopus.Items()[0].Space)

	_, err := first.store.Blobs.Get(t.Context(), blobOf(planID(uuid.MustParse(id)).hash()))
	assert.ErrorIs(t, err, store.ErrNotFound, "a used plan is deleted at once")
}

func checkExpiryAndCleanup(t *testing.T, w *world, used string) {
	t.Helper()
	unused := w.plan(oneGroup).created().ID
	assert.Zero(t, w.cleanUp())
	w.clock.Advance(time.Second)
	assert.Equal(t, 1, w.cleanUp())
	w.apply(used).refused(404, "plan_not_found")

	w.clock.Advance(lifetime - time.Second)
	w.apply(unused).refused(410, "plan_expired")
	assert.Equal(t, 1, w.cleanUp())
	w.apply(unused).refused(404, "plan_not_found")
	_, err := w.store.Blobs.Get(t.Context(), blobOf(planID(uuid.MustParse(unused)).hash()))
	assert.ErrorIs(t, err, store.ErrNotFound)
	assert.NotContains(t, w.octopus.Names(), "Alpha")
}

func checkAutoApplyFindsWhatExists(t *testing.T, w *world) {
	t.Helper()
	applied := w.autoApply("\ufeff" + strings.ReplaceAll(project(t), "\n", "\r\n"))
	assert.Contains(t, applied.text("apply_text"), "3 added", "the group is found, and no state remembers the rest")
	assert.Equal(t, typeApply, applied.Data.Type)
	assert.NoError(t, uuid.Validate(applied.text("plan_id")))
	w.clock.Advance(lifetime)
	assert.Zero(t, w.cleanUp(), "nothing was stored")
}

func TestAStoredPlanCannotBeProlongedOrAltered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	caller, err := w.service.settings.callers.Identify(t.Context(), w.header)
	require.NoError(t, err)
	id := planID(uuid.New())
	_, err = w.service.planStore.put(t.Context(), id, caller, acceptedPlan{Saved: []byte("plan")})
	require.NoError(t, err)

	w.clock.Advance(time.Hour)
	renewed := record{Created: w.clock.Now(), Owner: id.owner(caller)}
	require.NoError(t, store.Save(t.Context(), w.store.Table, partitionOf(id.hash()), recordRow, renewed))

	w.apply(id.String()).refused(500, "internal")
	assert.Contains(t, w.log.String(), "has been altered")
	assert.NotContains(t, w.log.String(), id.String())
}

func TestFaultyRequestsAreToldWhatToSend(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	post := func(body string) reply { return w.send(http.MethodPost, PathPlan, body) }

	w.with("X-Octopus-ApiKey", "").plan(oneGroup).refused(401, "no_credential", "X-Octopus-ApiKey")
	w.with("X-Octopus-Url", "").plan(oneGroup).refused(400, "invalid_server", "X-Octopus-Url")
	w.with("X-Octopus-Url", "https://octopus.invalid").plan(oneGroup).refused(403, "host_not_allowed", envHosts)
	w.send(http.MethodGet, PathPlan, "").refused(405, "method_not_allowed")
	post("").refused(400, "malformed_body", "not valid JSON")
	post(`[]`).refused(400, "malformed_body", "not a JSON object")
	post(`{"data": {"type": "terraformapply"}}`).refused(400, "malformed_body", `"type": "terraformplan"`)
	post(`{"data": {"attributes": {"space_id": 1}}}`).refused(400, "malformed_body", "space_id")
	post("\ufeff"+`{"data": {"type": "terraformplan"}}`).refused(422, "invalid_input", "configuration:", "space_id:")
	post(strings.Repeat(" ", maxBody+1)).refused(413, "body_too_large")
	w.plan(strings.Repeat("#", 1<<20+1)).refused(413, "configuration_too_large")
	w.post(PathPlan, typePlan, env{"configuration": oneGroup, "space_id": "a\x00b"}).refused(422, "invalid_input")
	w.apply("").refused(422, "invalid_input", "plan_id:")
}

func health(t *testing.T, service *Service) map[string]any {
	t.Helper()
	listener := httptest.NewServer(Health(service))
	defer listener.Close()
	r := client{t: t, ctx: t.Context(), url: listener.URL, header: http.Header{}}.send(http.MethodGet, "/", "")
	require.Equal(t, http.StatusOK, r.status)
	require.Equal(t, "health", r.Data.Type)
	return r.Data.Attributes
}

func TestHealthCountsEachOutcomeInItsWindows(t *testing.T) {
	t.Parallel()
	want := health(t, nil)
	require.Len(t, want, 17)
	assert.Equal(t, "OK", want["status"])

	w := newWorld(t, nil)
	w.autoApply(oneGroup).created()
	for _, wait := range []time.Duration{45 * time.Minute, 14 * time.Minute, time.Minute} {
		w.clock.Advance(wait)
		w.plan("{").refused(422, "invalid_configuration")
	}
	w.apply(uuid.NewString()).refused(404, "plan_not_found")

	for name, count := range map[string]float64{
		"PlanSuccessAllTime": 1, "ApplySuccessAllTime": 1,
		"PlanFailedLast1Minute": 1, "PlanFailedLast15Minute": 2, "PlanFailedLast1Hour": 3, "PlanFailedAllTime": 3,
		"ApplyFailedLast1Minute": 1, "ApplyFailedLast15Minute": 1, "ApplyFailedLast1Hour": 1, "ApplyFailedAllTime": 1,
	} {
		want["terraform"+name] = count
	}
	assert.Equal(t, want, health(t, w.service))
}
