PYTHON ?= python3
BIN := .venv/bin

WEIGHTS := src/roadgaze/models/weights
TRAINING_RUNS = $(ROADGAZE_DATA)/dreyeve --runs 1-37 --annotations $(ROADGAZE_DATA)/annotations

.PHONY: demo test lint benchmark weights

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

weights: .venv/.all
	$(BIN)/roadgaze train lite $(TRAINING_RUNS) --stills $(ROADGAZE_DATA)/traffic-stills \
		-o build/lite --overwrite
	$(BIN)/roadgaze train forecast $(TRAINING_RUNS) --base build/lite -o build/forecast --overwrite
	cp build/lite/*.* $(WEIGHTS)/lite/
	cp build/forecast/forecast.onnx build/forecast/model.json $(WEIGHTS)/forecast/

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.all: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[train,detect,maps,cluster,test,lint]"
	$(BIN)/python -m compileall -q src
	touch $@ .venv/.base
