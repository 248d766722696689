package state

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
)

var admin = access.Caller{Identity: access.Identity{Tenant: "main", Subject: "a", Roles: []access.Role{access.Admin}}}

func newService(t *testing.T, gaps []Gap, failure error) *Service {
	inspect := func(context.Context, Location, connection.Credential) ([]Gap, error) { return gaps, failure }
	return NewService(evidence.NewLedger(storetest.New(t).Table, time.Now), inspect, nil, "")
}

func TestEveryFaultyNameOfALocationIsRefusedAtOnce(t *testing.T) {
	_, err := newService(t, nil, nil).Create(t.Context(), admin, New{Name: "state", Location: Location{
		SubscriptionID: "Production",
		ResourceGroup:  "a/b",
		Account:        "https://a.blob.core.windows.net",
		Container:      "tf--state",
	}})
	refusal, ok := problem.As(err)
	require.True(t, ok)
	var fields []string
	for _, field := range refusal.Fields {
		fields = append(fields, field.Name)
	}
	assert.Equal(t, []string{"subscription_id", "resource_group", "storage_account", "container"}, fields)
}

func TestStateIsInARegisteredContainerOfItsOwnTenantUnderEntraAuthentication(t *testing.T) {
	s, key := newService(t, nil, nil), Key("main", "d1")
	_, err := s.Create(t.Context(), admin, New{Name: "state", Location: Location{
		SubscriptionID: "0a0a0a0a-0000-4000-8000-000000000001", ResourceGroup: "rg", Account: "acct", Container: "tfstate",
	}})
	require.NoError(t, err)
	backend, err := s.Backend(t.Context(), "main", "state", key, "")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"storage_account_name": "acct", "container_name": "tfstate", "key": "plangate/main/d1.tfstate",
		"use_azuread_auth": "true",
	}, backend.Settings)

	_, err = s.Backend(t.Context(), "other", "state", key, "")
	assert.True(t, problem.Is(err, problem.NotFound))
	_, err = s.Backend(t.Context(), "main", "", key, "")
	assert.ErrorContains(t, err, "name the container", "only dev mode keeps state on its disk")
}

func TestAContainerPassesOnlyIfItWasCheckedAndHasNoGap(t *testing.T) {
	check := func(gaps []Gap, failure error) error {
		return newService(t, gaps, failure).RequireProtected(t.Context(), Container{}, connection.Credential{})
	}
	require.NoError(t, check(nil, nil))
	require.Error(t, check(nil, errors.New("no answer")))
	assert.ErrorContains(t, check([]Gap{{Message: "One.", Fix: "az one"}, {Message: "Two.", Fix: "az two"}}, nil),
		"- One.\n  az one\n- Two.\n  az two")
}

func TestAnAdoptedKeyNamesOneBlobAndNoneOfAnotherTenant(t *testing.T) {
	for key, allowed := range map[string]bool{
		"network/prod.tfstate": true, "prod.tfstateenv:test": true, Key("main", "d1"): true,
		Key("other", "d1"): false, "a/../" + Key("other", "d1"): false, "/a": false, "a//b": false, "a.": false,
		"a?sig=b": false, `a\b`: false, "": false, strings.Repeat("a", maxKeyLength+1): false,
	} {
		var faults problem.Fields
		CheckAdoptedKey("key", "main", key, &faults)
		assert.Equal(t, allowed, len(faults) == 0, key)
	}
}
