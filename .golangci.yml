version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 25
    misspell:
      ignore-rules: [cancelled, cancelling] # a write's state is spelled this way
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test:
        begin: false # bodies passed to synctest.Test are tests, not helpers
    depguard:
      # The layers of docs/architecture.md. In each rule the longest matching prefix wins.
      rules:
        simulator:
          list-mode: lax
          files: ["${config-path}/sim/**", "!$test"] # anchored, as the checkout may lie under a folder named sim
          deny:
            - pkg: github.com/waybill/waybill/internal
              desc: the simulator judges Waybill, so it shares no code with it
        checker:
          list-mode: strict
          files: ["**/internal/torture/*.go"]
          allow:
            - $gostd
            - github.com/tidwall/gjson
            - github.com/waybill/waybill/sim
            - github.com/waybill/waybill/internal/testenv
          deny:
            - pkg: github.com/waybill/waybill
              desc: the torture test judges Waybill from outside, so it shares no code with it
        leaves:
          list-mode: lax
          files:
            - "**/internal/api/*.go"
            - "**/internal/config/*.go"
            - "**/internal/english/*.go"
            - "**/internal/jq/*.go"
            - "**/internal/lane/*.go"
            - "**/internal/loop/*.go"
            - "**/internal/memnet/*.go"
            - "**/internal/seal/*.go"
            - "**/internal/syncmap/*.go"
            - "**/internal/sheet/*.go"
            - "**/internal/term/*.go"
            - "**/internal/version/*.go"
            - "!$test"
          deny:
            - pkg: github.com/waybill/waybill
              desc: a leaf imports nothing of ours
        db:
          list-mode: lax
          files: ["**/internal/db/*.go", "!$test"]
          allow:
            - github.com/waybill/waybill/internal/loop
          deny:
            - pkg: github.com/waybill/waybill
              desc: storage lies below all that it stores
        cluster:
          list-mode: lax
          files: ["**/internal/cluster/*.go", "!$test"]
          allow:
            - github.com/waybill/waybill/internal/db
            - github.com/waybill/waybill/internal/loop
            - github.com/waybill/waybill/internal/outbox
          deny:
            - pkg: github.com/waybill/waybill
              desc: the cluster moves targets, and knows nothing of their work
        outbox:
          list-mode: lax
          files: ["**/internal/outbox/*.go", "!$test"]
          allow:
            - github.com/waybill/waybill/internal/db
            - github.com/waybill/waybill/internal/english
            - github.com/waybill/waybill/internal/lane
            - github.com/waybill/waybill/internal/loop
            - github.com/waybill/waybill/internal/syncmap
            - github.com/waybill/waybill/internal/term
          deny:
            - pkg: github.com/waybill/waybill
              desc: the outbox knows no provider
        credentials:
          list-mode: lax
          files: ["**/internal/oauth/*.go", "**/internal/roster/*.go", "!$test"]
          allow:
            - github.com/waybill/waybill/internal/config
            - github.com/waybill/waybill/internal/db
            - github.com/waybill/waybill/internal/loop
            - github.com/waybill/waybill/internal/outbox
            - github.com/waybill/waybill/internal/seal
          deny:
            - pkg: github.com/waybill/waybill
              desc: credentials are got and kept the same way for every provider
        providers:
          list-mode: lax
          files: ["**/internal/rest/*.go", "**/internal/shopify/*.go", "!$test"]
          allow:
            - github.com/waybill/waybill/internal/jq
            - github.com/waybill/waybill/internal/lane
            - github.com/waybill/waybill/internal/outbox
            - github.com/waybill/waybill/internal/rest
          deny:
            - pkg: github.com/waybill/waybill
              desc: a provider is pure, with no storage and no wiring
        inbox-and-runs:
          list-mode: lax
          files: ["**/internal/inbox/*.go", "**/internal/run/*.go", "!$test"]
          allow:
            - github.com/waybill/waybill/internal/api
            - github.com/waybill/waybill/internal/config
            - github.com/waybill/waybill/internal/db
            - github.com/waybill/waybill/internal/jq
            - github.com/waybill/waybill/internal/lane
            - github.com/waybill/waybill/internal/loop
            - github.com/waybill/waybill/internal/syncmap
            - github.com/waybill/waybill/internal/outbox
            - github.com/waybill/waybill/internal/sheet
            - github.com/waybill/waybill/internal/shopify
            - github.com/waybill/waybill/internal/term
          deny:
            - pkg: github.com/waybill/waybill
              desc: these lie below reconciliation
        syncs:
          list-mode: lax
          files: ["**/internal/bulk/*.go", "**/internal/catalog/*.go", "**/internal/stock/*.go", "!$test"]
          deny:
            - pkg: github.com/waybill/waybill/internal/engine
              desc: the engine wires the syncs, not they it
            - pkg: github.com/waybill/waybill/internal/inbox
              desc: a sync knows nothing of webhooks
        doctor:
          list-mode: lax
          files: ["**/internal/doctor/*.go", "!$test"]
          deny:
            - pkg: github.com/waybill/waybill/internal/engine
              desc: the doctor is given the parts that it looks at
        engine:
          list-mode: lax
          files:
            - "**/internal/bulk/*.go"
            - "**/internal/catalog/*.go"
            - "**/internal/dashboard/*.go"
            - "**/internal/engine/*.go"
            - "**/internal/health/*.go"
            - "**/internal/upkeep/*.go"
            - "**/internal/reconcile/*.go"
            - "**/internal/stock/*.go"
            - "!$test"
          deny:
            - pkg: github.com/waybill/waybill/internal/server
              desc: the engine and the dashboard lie below the server
            - pkg: github.com/waybill/waybill/internal/cli
              desc: the engine lies below the CLI
            - pkg: github.com/waybill/waybill/sim
              desc: only the CLI serves the simulator
        server:
          list-mode: lax
          files: ["**/internal/server/*.go", "!$test"]
          deny:
            - pkg: github.com/waybill/waybill/internal/cli
              desc: the server lies below the CLI
            - pkg: github.com/waybill/waybill/sim
              desc: only the CLI serves the simulator
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing to a terminal

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
