PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.base
	$(BIN)/roadgaze demo

test: .venv/.all
	$(BIN)/pytest -n 2

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.all
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.all: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[train,detect,maps,cluster,test,lint]"
	touch $@ .venv/.base
