# The README's short commands. CMake and cargo do the work.

BUILD ?= build
VELOX ?= PREBUILT
CMAKE_FLAGS ?=

# CMake 3.25 or later and Ninja: the system's, or else from PyPI.
export PATH := $(shell scripts/build-path)

.PHONY: configure build test test-large test-linking test-optimized test-sanitizers demo bench \
	lint format integration integration-cdc integration-flink integration-functions example-flink \
	bench-nexmark integration-nexmark flink-plugin
.DEFAULT_GOAL := build
.NOTPARALLEL:

# The demo and the checks are not optimised, nor are the projects that the checks configure.
# `make build`, `make test-optimized` and the benchmarks optimise fully.
QUICK = demo test test-linking test-sanitizers lint integration integration-% example-flink
export ROWKIND_QUICK = $(if $(filter $(QUICK),$(MAKECMDGOALS)),ON,OFF)

# With the profile and the folder of CMake's quick build, most dependencies are compiled only once.
CARGO_TEST = cargo test --locked --profile quick --target-dir $(BUILD)/cargo

configure:
	@cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) \
		-DROWKIND_VELOX=$(VELOX) -DROWKIND_QUICK=$(ROWKIND_QUICK) $(CMAKE_FLAGS) --log-level=NOTICE >&2

build: configure
	cmake --build $(BUILD)

test: configure
	@scripts/test $(BUILD) $(CARGO_TEST)

test-large:
	$(CARGO_TEST) --test large

test-linking: configure
	ROWKIND_BUILD_DIR=$(BUILD) "$$(scripts/tool pytest)" -p no:cacheprovider -ra tests/consumers
	ctest --test-dir $(BUILD) --output-on-failure -C linking -R velox_host

test-optimized:
	scripts/test-optimized native $(BUILD) $(VELOX)
	scripts/test-optimized rust

test-sanitizers: configure
	scripts/sanitize $(BUILD) $(VELOX)

demo: configure
ifdef INPUT
	@cmake --build $(BUILD) --target rowkind_demo >&2
	@$(BUILD)/examples/demo/rowkind_demo "$$INPUT"
else ifdef PLAN
	@cmake --build $(BUILD) --target rowkind_demo >&2
	@$(BUILD)/examples/demo/rowkind_demo --plan "$$PLAN" "$$CHANGELOGS" "$$OPTIONS" "$$FUNCTIONS"
else
	@cmake --build $(BUILD) --target rowkind_demo_run
endif

bench: configure
	benches/run operators $(BUILD) "$$FILTER"

bench-nexmark: flink-plugin
	cmake --build $(BUILD) --target rowkind_nexmark
	benches/run nexmark $(BUILD) "$$FILTER" "$$EVENTS"

lint: configure
	scripts/lint $(BUILD)

format:
	scripts/format

integration: integration-cdc integration-flink integration-functions integration-nexmark

integration-cdc: configure
	tests/integration/cdc/run $(BUILD)

flink-plugin: configure
	flink/run jar $(BUILD)

integration-flink: configure
	flink/run test $(BUILD)

integration-functions:
	tests/integration/functions/run record $(BUILD) $$LIST
	ROWKIND_BUILD_DIR=$(BUILD) $(CARGO_TEST) --test functions -- --ignored --nocapture random

integration-nexmark: configure
	cmake --build $(BUILD) --target rowkind_nexmark
	benches/run nexmark-answers $(BUILD) "$$FILTER" "$$EVENTS"

example-flink: configure
	flink/run example $(BUILD)
