PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint testbed schemas bench clean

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

## Bind rate beside kube-scheduler.
bench: testbed
	$(BIN)/python -m benchmarks.bind_rate $(ARGS)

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
