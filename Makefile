PYTHON ?= python3
BIN := .venv/bin

.PHONY: install dev demo test test-slow lint

install: .venv/.installed
dev: .venv/.dev

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/openevolve run --plugin coral --task circle_packing --runtime tuner --agents 4 \
		--iterations 400 --max-time 45s --output runs/demo-$$(date +%Y%m%d-%H%M%S)

test: install
	$(BIN)/pytest -q -n 2 -m 'not slow'

test-slow: dev
	$(BIN)/pytest -q -n 2 -m slow

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
