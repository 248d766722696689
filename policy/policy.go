// Package policy embeds the Rego of the built-in guardrails.
package policy

import "embed"

// Files holds one directory for each guardrail under builtin/, with its rules, tests and default parameters, and what
// they share under lib/. Rules read a file NAME.json or NAME.yaml at data.NAME.
//
//go:embed builtin lib
var Files embed.FS
