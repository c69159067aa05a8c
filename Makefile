PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# With an NVIDIA GPU, uv chooses the torch that suits its driver. Without one, torch is pinned to the tested version.
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)
PINS := $(if $(GPU),,-c constraints.txt)

.PHONY: demo test lint docs

demo: $(VENV)/.installed
	$(BIN)/harness demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	$(BIN)/python -m mkdocs build --strict

$(VENV)/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
ifdef GPU
	$(BIN)/pip install uv
	$(BIN)/uv pip install --python $(BIN)/python --torch-backend=auto torch
endif
	$(BIN)/pip install --no-compile $(PINS) -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --no-compile $(PINS) -e '.[dev,int8,lora,4bit,openai,sweep]'
	touch $@

$(VENV)/.installed-docs: $(VENV)/.installed
	$(BIN)/pip install --no-compile $(PINS) -e '.[docs]'
	touch $@
