version: "2"

run:
  build-tags: [kind, release]

linters:
  default: none
  enable:
    - bodyclose
    - depguard
    - errcheck
    - errorlint
    - exhaustive
    - forbidigo
    - govet
    - ineffassign
    - lll
    - misspell
    - staticcheck
    - unused
  settings:
    depguard:
      rules:
        library:
          list-mode: lax
          files:
            - ${base-path}/source/**
            - ${base-path}/render/**
            - ${base-path}/inventory/**
            - ${base-path}/sync/**
            - ${base-path}/webhook/**
          deny:
            - pkg: github.com/holdfast-gitops/holdfast/internal/daemon
              desc: the library packages do not depend on the application above them
            - pkg: github.com/holdfast-gitops/holdfast/cmd
              desc: the library packages do not depend on the application above them
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 140
      tab-width: 4
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|os\.Std(out|err))$
          msg: write through internal/terminal, which keeps escape codes out
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^cmd/
      # GitLab spells it so.
      - linters: [misspell]
        text: noteable

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
