PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test extras lint manual wheel benchmark-gpu

demo: $(VENV)/installed
	$(BIN)/spectrate demo

# Most tests are too small to gain from threads, so the cores go to separate processes.
test: $(VENV)/installed-test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Once these are installed, `make test` covers Dask and PyTorch too.
extras: $(VENV)/installed-dask
	$(BIN)/python -m pip install --quiet torch

lint: $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The README's picture, and the output that it and the worked examples show.
manual: $(VENV)/installed
	$(BIN)/python docs/refresh.py

wheel:
	PYTHON=$(PYTHON) .ci/wheel

benchmark-gpu: $(VENV)/installed-gpu $(VENV)/installed-gpu-peers
	$(BIN)/python -m benchmarks gpu --data $(DATA)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
