package main

import (
	"fmt"
	"slices"
	"strings"
)

// oldest is the suffix of a program's second pin, which is the oldest version that Plangate supports.
const oldest = "-oldest"

// pins lists every tool.
var pins = []pin{
	{demo, "tofu", "1.11.5", program, "opentofu", github("opentofu/opentofu",
		"tofu_{version}_{os}_{arch}.zip", "tofu_{version}_SHA256SUMS")},
	{demo, "local", "2.9.0", provider, "terraform-provider-local", hashicorp("terraform-provider-local")},
	{demo, "random", "3.9.0", provider, "terraform-provider-random", hashicorp("terraform-provider-random")},

	{test, "terraform", "1.15.5", program, "terraform", hashicorp("terraform")},
	{test, "terraform" + oldest, "1.5.7", program, "terraform", hashicorp("terraform")},
	{test, "null", "3.3.0", provider, "terraform-provider-null", hashicorp("terraform-provider-null")},
	{test, "azurerm", "4.74.0", provider, "terraform-provider-azurerm", hashicorp("terraform-provider-azurerm")},
	{test, "azuread", "3.8.0", provider, "terraform-provider-azuread", hashicorp("terraform-provider-azuread")},
	{test, "golangci-lint", "2.12.2", program, "golangci-lint", github("golangci/golangci-lint",
		"golangci-lint-{version}-{os}-{arch}.tar.gz", "golangci-lint-{version}-checksums.txt")},
	{test, "conftest", "0.68.0", program, "conftest", github("open-policy-agent/conftest",
		"conftest_{version}_{Os}_{machine}.tar.gz", "checksums.txt")},
	{test, "act", "0.2.87", program, "act", github("nektos/act", "act_{Os}_{machine}.tar.gz", "checksums.txt")},
	{test, "actionlint", "1.7.12", program, "actionlint", github("rhysd/actionlint",
		"actionlint_{version}_{os}_{arch}.tar.gz", "actionlint_{version}_checksums.txt")},
	{test, "tflint", "0.62.1", program, "tflint", github("terraform-linters/tflint",
		"tflint_{os}_{arch}.zip", "checksums.txt")},
	{test, "trivy", "0.70.0", program, "trivy", github("aquasecurity/trivy",
		"trivy_{version}_{system}-{bits}.tar.gz", "trivy_{version}_checksums.txt")},
	{test, "azurite", "3.35.0", nodeProgram, "azurite", release{}},
	{test, "redocly", "2.83.0", nodeProgram, "@redocly/cli", release{}},
	{test, "github-openapi.json", "23.0.2", nodeFile, "@octokit/openapi",
		release{archive: "generated/api.github.com.json"}},
	{test, "axe.min.js", "4.14.1", nodeFile, "axe-core", release{archive: "axe.min.js"}},
	{test, "templ", "0.3.1118", goProgram, "github.com/a-h/templ/cmd/templ", release{}},

	// The conftest version that the tests use is much slower than this one, and would make Plangate look better than it
	// is in the benchmarks. conda-forge does not have this version.
	{bench, "conftest-bench", "0.71.1", goProgram, "github.com/open-policy-agent/conftest", release{}},
}

// pin is one tool at one version.
type pin struct {
	group   group
	name    string
	version string
	kind    kind
	// pkg is the name on conda-forge; on npm for a nodeProgram or a nodeFile; the import path of a goProgram.
	pkg     string
	release release
}

func (p pin) String() string { return p.name + " " + p.version }

// fileName returns the name of the tool's executable in its release.
func (p pin) fileName() string {
	if p.kind == provider {
		return "terraform-provider-" + p.name + "_v" + p.version
	}
	return strings.TrimSuffix(p.name, oldest)
}

type kind int

const (
	program kind = iota
	// provider is a Terraform provider in the hashicorp namespace.
	provider
	nodeProgram
	// nodeFile is the one file of an npm package that release.archive names.
	nodeFile
	// goProgram is built from source by `go install`.
	goProgram
)

func (p pin) onConda() bool { return p.kind == program || p.kind == provider }

func (p pin) onNPM() bool { return p.kind == nodeProgram || p.kind == nodeFile }

type group string

const (
	demo  group = "demo"
	test  group = "test"
	bench group = "bench"
)

// groups is in order: each includes those before it.
var groups = []group{demo, test, bench}

func pinsOf(g group) ([]pin, error) {
	last := slices.Index(groups, g)
	if last < 0 {
		return nil, fmt.Errorf("there is no group %q; choose one of %v", g, groups)
	}
	return slices.DeleteFunc(slices.Clone(pins), func(p pin) bool { return slices.Index(groups, p.group) > last }), nil
}

// release says where a tool's releases are published. Each field may hold the placeholders of [platform.expand].
type release struct{ base, archive, sums string }

func github(repository, archive, sums string) release {
	return release{"https://github.com/" + repository + "/releases/download/v{version}/", archive, sums}
}

func hashicorp(product string) release {
	return release{
		"https://releases.hashicorp.com/" + product + "/{version}/",
		product + "_{version}_{os}_{arch}.zip",
		product + "_{version}_SHA256SUMS",
	}
}

// platform is an operating system and a processor, as Go names them.
type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "_" + p.arch }

func (p platform) check() error {
	if !slices.Contains([]string{"linux", "darwin"}, p.os) || !slices.Contains([]string{"amd64", "arm64"}, p.arch) {
		return fmt.Errorf("the tools are pinned for Linux and macOS on amd64 and arm64, not for %s", p)
	}
	return nil
}

// expand fills in {version}, {os} (linux), {Os} (Linux), {system} (macOS), {arch} (amd64), {machine} (x86_64) and
// {bits} (64bit).
func (p platform) expand(pattern, version string) string {
	return strings.NewReplacer(
		"{version}", version,
		"{os}", p.os,
		"{Os}", strings.ToUpper(p.os[:1])+p.os[1:],
		"{arch}", p.arch,
		"{system}", map[string]string{"linux": "Linux", "darwin": "macOS"}[p.os],
		"{bits}", map[string]string{"amd64": "64bit", "arm64": "ARM64"}[p.arch],
		"{machine}", strings.Replace(p.arch, "amd64", "x86_64", 1),
	).Replace(pattern)
}
