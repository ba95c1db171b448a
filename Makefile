PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint benchmark

example: .venv/installed
	$(BIN)/opdialect-opt --lower-pyboost docs/examples/program.mlir

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/pyright --pythonpath $(BIN)/python

# Needs the peers; docs/performance.md lists them.
benchmark: .venv/installed-dev
	$(BIN)/pip install --quiet --requirement .ci/requirements.txt torch-mlir
	$(BIN)/python -m tools.benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Compiling now keeps start-up quick where Python is told not to write bytecode.
.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q opdialect
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q opdialect
	touch $@ .venv/installed
