version: "2"
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [depguard, errorlint, exhaustive, modernize, nolintlint, usetesting, zerologlint]
  settings:
    depguard:
      rules: # the layers of docs/architecture.md
        # Only main links a strategy in.
        internal:
          files: ["**/internal/**", "!**/slurm/internal/**", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/local
            - pkg: github.com/jobfan/jobfan/slurm
        # The command is on top.
        cli:
          files: ["$all", "!**/internal/cli/**", "!**/main.go", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/internal/cli
        # A backend never knows the coordinator. Only the file with a strategy's New does.
        coordinator:
          files: ["$all", "!**/internal/cli/**", "!**/local/local.go", "!**/slurm/slurm.go", "!**/executor/steer/**", "!**/executor/report/**", "!**/pipeline/**", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/internal/coordinator
        # Nor does it know another backend.
        local:
          files: ["**/local/**", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/slurm
        slurm:
          files: ["**/slurm/**", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/local
        # coordinator, engine, runner, record and executor import only what follows them.
        runner:
          files: ["**/internal/runner/**", "**/slurm/internal/**", "**/internal/graph/**", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/internal/engine
        record:
          files: ["**/internal/record/**", "!$test"]
          deny:
            - pkg: github.com/jobfan/jobfan/internal/engine
            - pkg: github.com/jobfan/jobfan/internal/runner
        # What a task imports stays small.
        public:
          files: ["**/executor/**", "**/timing/**", "!**/executor/steer/**", "!**/executor/report/**", "!**/executor/pipeline/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/jobfan/jobfan}]
          allow:
            - github.com/jobfan/jobfan/internal/gang/kv
            - github.com/jobfan/jobfan/internal/resource
            - github.com/jobfan/jobfan/internal/sys/reexec
            - github.com/jobfan/jobfan/internal/text
            - github.com/jobfan/jobfan/internal/timers
            - github.com/jobfan/jobfan/timing
        # These know nothing of runs.
        base:
          files: ["**/internal/sys/**", "**/internal/text/**", "**/internal/timers/**", "**/internal/resource/**", "!$test"]
          list-mode: lax
          deny: [{pkg: github.com/jobfan/jobfan}]
          allow:
            - github.com/jobfan/jobfan/internal/sys
            - github.com/jobfan/jobfan/internal/text
            - github.com/jobfan/jobfan/internal/timers
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
