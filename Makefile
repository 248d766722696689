.DEFAULT_GOAL := help
.PHONY: help demo dev tools demo-tools bench-tools build package release vet lint race test quick bench generate screenshot

# Go compiles every dependency again for each set of flags, which takes minutes, so there are only two sets. Whatever is
# built to be run has the package's. Tests and lint share the race detector's, which compiles faster without inlining.
# The standard library is the exception, because every test spends much of its time there.
STATIC := env CGO_ENABLED=0 "GOFLAGS=-buildvcs=false -trimpath -gcflags=all=-dwarf=false"

# The detector leaves out the libraries that it slows most. docs/development.md says which ones may be listed.
ARITHMETIC := compress/flate \
	$(addprefix crypto/internal/fips140/,bigmod edwards25519/field mlkem nistec/fiat sha3)
UNWATCHED := encoding/base64 encoding/json regexp/... text/template/parse unicode/... \
	github.com/apparentlymart/go-textseg/... github.com/danielgtaylor/huma/v2 github.com/go-jose/go-jose/v4/json \
	github.com/go-json-experiment/json/... github.com/hashicorp/hcl/v2/hclsyntax go.etcd.io/bbolt/... go.yaml.in/yaml/... \
	golang.org/x/crypto/scrypt golang.org/x/net/html/... golang.org/x/text/unicode/norm
RACE := env GOGC=400 "GOFLAGS=-buildvcs=false -race '-gcflags=all=-dwarf=false -l' \
	'-gcflags=std=-dwarf=false -d=checkptr=0' $(ARITHMETIC:%=-gcflags=%=-race=false) \
	$(UNWATCHED:%='-gcflags=%=-dwarf=false -l -race=false')"
GO := $(STATIC) go

# Only the command line chooses what is packaged, never a variable of the same name in the environment.
TOFU :=
MIRROR :=
TARGET := linux_amd64

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: demo-tools build ## Run the main job with a real engine and no cloud account
	@$(GO) run ./handler/cmd/demo

dev: demo-tools build ## Run the service on this machine, with the pinned OpenTofu and its offline providers
	@PATH="$(CURDIR)/.tools/bin:$$PATH" TF_CLI_CONFIG_FILE="$(CURDIR)/.tools/terraformrc" bin/plangate dev

build: ## Build bin/plangate
	GOGC=400 $(GO) build -o bin/plangate ./handler/cmd/plangate

package: ## Write dist/plangate.zip for Azure Functions; takes TOFU=FILE, MIRROR=DIR and TARGET=OS_ARCH
	@$(GO) run ./scripts/package -tofu "$(TOFU)" -mirror "$(MIRROR)" -target "$(TARGET)"

release: ## Write dist/release: the command line for each platform, the Functions zip and SHA256SUMS
	@$(GO) run ./scripts/package -release

# Downloads and compilers run side by side, and the build spares the tests a wait for it.
test: ## Run lint, and every test with the race detector
	@$(MAKE) --no-print-directory -j2 lint build
	@$(MAKE) --no-print-directory race

quick: tools ## Run the tests that need no engine, browser or other program but git, without the race detector
	GOGC=400 $(GO) test -short -vet=off ./...

# Three packages at a time, because tests often wait for an engine. A test that runs make must not join this one's jobs.
# The detector clears its records of up to 64 MiB in place, because mapping them anew costs a fault for each page.
race: tools
	MAKEFLAGS= GORACE='atexit_sleep_ms=0 clear_shadow_mmap_threshold=67108864' \
		$(RACE) go test -vet=off -p 3 -exec '$(STATIC)' -timeout 12m ./...

generate: tools ## Write the Go code of the console's templates
	.tools/bin/templ generate -path handler/internal/server/web

screenshot: build ## Retake the README's picture of the console; needs Chromium
	@$(GO) run ./scripts/screenshot

lint: vet tools ## Run go vet and golangci-lint, and check the generated code
	.tools/bin/templ generate -check -path handler/internal/server/web
	$(RACE) .tools/bin/golangci-lint run ./...

vet:
	$(RACE) go vet ./...

# One package at a time, so that benchmarks do not compete for the processors.
bench: export PLANGATE_BENCH_CONFTEST ?= $(CURDIR)/.tools/bin/conftest-bench
bench: bench-tools ## Run the benchmarks
	$(GO) test -run '^$$' -bench . -benchmem -p 1 -timeout 30m ./...

tools: ## Put the pinned tools in .tools
	@$(GO) run ./scripts/tools test

demo-tools bench-tools:
	@$(GO) run ./scripts/tools $(@:-tools=)
