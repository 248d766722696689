version: "2"

run:
  timeout: 10m
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - godox
    - gosec
    - intrange
    - lll
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        # Helpers and doubles live in internal/testing or in a package named *test.
        shipped:
          files:
            - $all
            - "!$test"
            - "!**/internal/testing/**"
            - "!**/internal/**/*test/**"
          deny:
            - { pkg: testing, desc: only tests and packages named *test may use it }
            - { pkg: github.com/stretchr/testify, desc: only tests and packages named *test may use it }
            - { pkg: pgregory.net/rapid, desc: only tests and packages named *test may use it }
        # The API and the console share only what is in package server.
        console:
          files: ["**/internal/server/web/**", "!$test"]
          deny:
            - { pkg: github.com/plangate/plangate/handler/internal/server/api, desc: move what both need to package server }
        # A group of packages imports only the groups below it. docs/architecture.md has the picture.
        server:
          files: ["**/internal/server/**", "!$test", "!**/*test/**"]
          deny:
            - &app { pkg: github.com/plangate/plangate/handler/internal/app, desc: it is a higher group }
        cli:
          files: ["**/internal/cli/**", "!$test", "!**/*test/**"]
          deny:
            - &server { pkg: github.com/plangate/plangate/handler/internal/server, desc: it is a higher group }
            - *app
        runner:
          files: ["**/internal/runner/**", "!$test", "!**/*test/**"]
          deny:
            - &cli { pkg: github.com/plangate/plangate/handler/internal/cli, desc: it is a higher group }
            - *app
            - *server
        stateless:
          files: ["**/internal/stateless/**", "!$test", "!**/*test/**"]
          deny:
            - &runner { pkg: github.com/plangate/plangate/handler/internal/runner, desc: it is a higher group }
            - *app
            - *server
            - *cli
        adapter:
          files: ["**/internal/adapter/**", "!$test", "!**/*test/**"]
          deny:
            - &stateless { pkg: github.com/plangate/plangate/handler/internal/stateless, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
        workflow:
          files: ["**/internal/workflow/**", "!$test", "!**/*test/**"]
          deny:
            - &adapter { pkg: github.com/plangate/plangate/handler/internal/adapter, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
            - *stateless
        core:
          files: ["**/internal/core/**", "!$test", "!**/*test/**"]
          deny:
            - &workflow { pkg: github.com/plangate/plangate/handler/internal/workflow, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
            - *stateless
            - *adapter
        catalog:
          files: ["**/internal/catalog/**", "!$test", "!**/*test/**"]
          deny:
            - &core { pkg: github.com/plangate/plangate/handler/internal/core, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
            - *stateless
            - *adapter
            - *workflow
        storage:
          files: ["**/internal/storage/**", "!$test", "!**/*test/**"]
          deny:
            - &catalog { pkg: github.com/plangate/plangate/handler/internal/catalog, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
            - *stateless
            - *adapter
            - *workflow
            - *core
        terraform:
          files: ["**/internal/terraform/**", "!$test", "!**/*test/**"]
          deny:
            - &storage { pkg: github.com/plangate/plangate/handler/internal/storage, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
            - *stateless
            - *adapter
            - *workflow
            - *core
            - *catalog
        base:
          files: ["**/internal/base/**", "!$test", "!**/*test/**"]
          deny:
            - &terraform { pkg: github.com/plangate/plangate/handler/internal/terraform, desc: it is a higher group }
            - *app
            - *server
            - *cli
            - *runner
            - *stateless
            - *adapter
            - *workflow
            - *core
            - *catalog
            - *storage
    errcheck:
      check-type-assertions: true
      # These have checked the refusal, and return it for whoever wants its details.
      exclude-functions:
        - (github.com/plangate/plangate/handler/internal/app/dev/devtest.Person).Refused
        - github.com/plangate/plangate/handler/internal/app/dev/devtest.Refusal
    # depguard takes no patterns, so this keeps those packages out of the rest. A test of testenv checks the binary.
    forbidigo:
      analyze-types: true
      forbid:
        - { pattern: '.*', pkg: '/\w*test(env)?$', msg: only tests and packages named *test may use it }
    gosec:
      excludes:
        - G104 # errcheck reports unchecked errors.
        - G204 # A subprocess with variable arguments.
        - G304 # A file with a variable path.
        - G702 # G204 again, by taint analysis.
        - G703 # G304 again, by taint analysis.
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - require-error # A table of refusals should report every case, not stop at the first.
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A struct tag cannot be wrapped.
      - linters: [lll]
        source: '`(json|path|query|header|doc|hcl):".*`'
      - linters: [forbidigo]
        path: _test\.go$|test(env)?/
      # Tests hold made-up credentials, seeded randomness and files that must be executable.
      - linters: [gosec]
        path: _test\.go$
        text: "^G(101|301|302|306|404):"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/plangate/plangate

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
