PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: setup demo test docs lint bench constraints

setup: .venv/.base  ## The base install, without PyTorch

demo: setup  ## Writes clinaudit-demo/report.html
	$(BIN)/clinaudit demo

test: .venv/.dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

docs: .venv/.dev  ## Writes the manual as a site, in build/site
	$(BIN)/mkdocs build --strict

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python benchmarks/run.py

constraints: .venv/.dev  ## Pins what is installed
	$(BIN)/python -m pip freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton)' > constraints.txt

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(INSTALL) --editable .
	touch $@

.venv/.dev: .venv/.base
	$(INSTALL) --editable '.[all]' --group dev
	$(INSTALL) --no-deps --group oracles
	touch $@
