PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint schemas testbed differential simulate long bench bench-failover bench-replay soak clean

## Plan the bundled example. Needs no cluster and no broker.
run: $(VENV)/.berth
	$(BIN)/berth plan examples/shop

## The test suite, on real Kafka and a real API server.
test: testbed
	$(BIN)/pytest -n 3 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## Install etcd, Kubernetes and Kafka into your user cache.
testbed: $(VENV)/.dev
	$(BIN)/python -m berth_testbed install

## Regenerate schemas/ from the events and their comments.
schemas: $(VENV)/.dev
	$(BIN)/python -m berth.extend.schemas schemas

## 10,000 decisions compared with the real kube-scheduler's.
differential: testbed
	$(BIN)/pytest tests/differential -m long -s

## 10,000 seeds of the fault simulator.
simulate: $(VENV)/.dev
	$(BIN)/python -m tests.simulation --seeds 10000

## The other tests that are too long for CI.
long: testbed
	$(BIN)/pytest -m long --ignore tests/differential --ignore tests/simulation

## Benchmarks. Each takes options in ARGS, and wants an otherwise idle machine.
bench: testbed
	$(BIN)/python -m benchmarks.bind_rate $(ARGS)

bench-failover: testbed
	$(BIN)/python -m benchmarks.failover $(ARGS)

bench-replay: $(VENV)/.dev
	$(BIN)/python -m benchmarks.replay $(ARGS)

soak: testbed
	$(BIN)/python -m benchmarks.soak $(ARGS)

clean:
	rm -rf $(VENV) build dist .*_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.berth: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.berth
