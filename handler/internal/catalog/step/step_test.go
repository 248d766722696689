package step_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/step"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func complete(script string) (string, error) {
	settings, err := step.Settings{Definition: step.Definition{When: protocol.AfterPlan, Script: script}}.Complete()
	return settings.Script, err
}

func TestAScriptIsStoredAsShReadsIt(t *testing.T) {
	for _, saved := range []string{"\ufeff#!/bin/sh\r\nexit 1\r\n", "#!/bin/sh\rexit 1\r"} {
		script, err := complete(saved)
		require.NoError(t, err)
		assert.Equal(t, "#!/bin/sh\nexit 1\n", script)
	}
}

func TestAScriptForAnotherInterpreterIsRefused(t *testing.T) {
	for _, line := range []string{"#!/bin/bash", "#!/usr/bin/env bash", "#!/usr/bin/env python3", "#!/bin/shell"} {
		_, err := complete(line + "\ntrue")
		assert.ErrorContains(t, err, "sh runs it", line)
	}
	for _, line := range []string{"#!/bin/sh -e", "#! /usr/bin/env sh", "# For bash too"} {
		_, err := complete(line + "\ntrue")
		assert.NoError(t, err, line)
	}
}
