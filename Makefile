VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# These leave out Go plugins for kustomize, and a service mesh client that SOPS brings along. Neither is ever used, and they
# make the binary larger, and with it the resident memory. The tests build with them too.
TAGS := $(shell cat hack/build-tags)
export GOFLAGS += -tags=$(TAGS)
TOOLS = $(shell hack/tools.sh --dir)
# The end-to-end tests take longest, so they start first.
TESTED = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./tests/... ./...)
# A package's tests need an API server if they link the package that starts one.
UNIT_TESTED = $(shell go list -test -f '{{.ImportPath}} {{.Deps}}' ./... | grep -v /testbed/controlplane | sed -n 's/^\([^ ]*\)\.test .*/\1/p')

.PHONY: build dist test-release control-plane tools test test-unit lint demo test-kind chaos bench

# Build bin/holdfast.
build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/holdfast ./cmd/holdfast

# Build static archives and their checksums into dist/. PLATFORMS=linux/amd64 builds one.
dist:
	@hack/dist.sh '$(VERSION)' $(PLATFORMS)

# Sync a repository with this machine's archive from dist/, and with a go install of the last commit.
test-release: control-plane
	HOLDFAST_DIST='$(CURDIR)/dist' go test -tags $(TAGS),release ./tests -count 1 -run '^TestRelease(Archive|ByGoInstall)' -v -timeout 30m

control-plane:
	@hack/tools.sh kube-apiserver kube-controller-manager kubectl etcd

# Install the test control plane, the linter, and the programs that the tests compare with.
tools:
	@hack/tools.sh

# Run every test, with the race detector, against real servers.
# No result is cached, since Go does not know that the tests depend on the binary that they build.
test: tools
	go test -race -count 1 -vet=off -p 3 -timeout 60m $(TESTED)

# Run the tests that need no API server, with less data and without the race detector.
test-unit:
	go test -short -vet=off $(UNIT_TESTED)

# The linter's cache names files by their full paths, so one that is shared would show the findings of another checkout.
lint:
	@hack/tools.sh golangci-lint
	go vet -tags $(TAGS),kind,release ./...
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' '$(TOOLS)/golangci-lint' run --allow-parallel-runners --build-tags $(TAGS),kind,release ./...

# Show Holdfast at work. With ONCE=1, exit after the tour. With FORGE=gitea, show pull requests too, on a real Gitea.
# The demo is built and run directly, so that signals reach it and not go run.
demo: control-plane build
	$(if $(filter gitea,$(FORGE)),@hack/tools.sh gitea)
	go build -o bin/demo ./tests/demo
	@exec bin/demo --holdfast bin/holdfast $(if $(filter 1,$(ONCE)),--once) $(if $(FORGE),--forge '$(FORGE)')

# Build the image and install manifests/ on a kind cluster. Needs Docker.
test-kind:
	@hack/tools.sh kubectl
	go test -tags $(TAGS),kind -count 1 -v -timeout 30m ./tests/kind

# Run the chaos test for ROUNDS rounds; make test runs each fault once.
chaos: control-plane
	HOLDFAST_CHAOS_ROUNDS=$(or $(ROUNDS),1000) go test ./tests/faults -count 1 -run Chaos -v -timeout 3h

# Measure speed and memory. BENCH='--only small --runs 1' runs a part.
bench: control-plane build
	go build -o bin/bench ./tests/bench
	@exec bin/bench --holdfast bin/holdfast $(BENCH)
