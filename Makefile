PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
OPENCODE_BIN := $(VENV)/opencode/node_modules/.bin
LLAMA := $(VENV)/llama
# The newest for which numba and the other dependencies have wheels.
NEWEST_PYTHON ?= 3.15

.PHONY: install dev opencode llama demo docs test test-slow test-long test-newest lint

install: $(VENV)/.installed
dev: $(VENV)/.dev
opencode: $(OPENCODE_BIN)/opencode
llama: $(LLAMA)/model.gguf

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

$(OPENCODE_BIN)/opencode: | $(BIN)/python
	npm install --prefix $(VENV)/opencode --no-audit --no-fund opencode-ai@1.19.5

$(LLAMA)/bin/llama-server: | $(BIN)/python
	micromamba create --quiet --yes --prefix $(CURDIR)/$(LLAMA) --channel conda-forge 'llama.cpp=*=cpu*'

$(LLAMA)/model.gguf: | $(LLAMA)/bin/llama-server $(VENV)/.installed
	$(BIN)/python -m pip install --quiet gguf huggingface_hub ml_dtypes safetensors
	$(BIN)/python tests/support/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct $@.part
	mv $@.part $@

demo: install
	$(BIN)/openevolve run --plugin coral --task circle_packing --runtime tuner --agents 4 \
		--iterations 400 --max-time 45s --output runs/demo-$$(date +%Y%m%d-%H%M%S)

docs: install
	PYTHONPATH=tests $(BIN)/python -m support.reference

test: install
	$(BIN)/pytest -q -n 2 -m 'not slow'

# Most of these wait on other processes, so three fit on two cores.
SLOW_TESTS = PATH="$(CURDIR)/$(OPENCODE_BIN):$$PATH" TEST_LLAMA="$(CURDIR)/$(LLAMA)" $(BIN)/pytest -q -n 3

test-slow: dev
	$(SLOW_TESTS) -m 'slow and not long'

test-long: dev
	$(SLOW_TESTS) -m long

MAIN_JOB_TESTS = tests/spine/test_main_job.py tests/spine/test_failed_candidates.py \
	tests/trust/test_nothing_lost.py tests/trust/test_machines_fault.py tests/runtimes/test_api_runs.py

test-newest: install
	.ci/newest $(NEWEST_PYTHON) $(BIN)/uv -q -n 2 -m 'not slow' $(MAIN_JOB_TESTS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
