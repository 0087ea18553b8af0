PYTHON ?= python3
BIN := .venv/bin
OPENCODE_BIN := .venv/opencode/node_modules/.bin

.PHONY: install dev opencode demo test test-slow lint

install: .venv/.installed
dev: .venv/.dev
opencode: $(OPENCODE_BIN)/opencode

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

$(OPENCODE_BIN)/opencode: | $(BIN)/python
	npm install --prefix .venv/opencode --no-audit --no-fund opencode-ai@1.19.5

demo: install
	$(BIN)/openevolve run --plugin coral --task circle_packing --runtime tuner --agents 4 \
		--iterations 400 --max-time 45s --output runs/demo-$$(date +%Y%m%d-%H%M%S)

test: install
	$(BIN)/pytest -q -n 2 -m 'not slow'

test-slow: dev
	PATH="$(CURDIR)/$(OPENCODE_BIN):$$PATH" $(BIN)/pytest -q -n 2 -m slow

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
