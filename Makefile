PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.light
	$(BIN)/fewfit demo

test: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# A broken link or anchor fails the build.
docs: .venv/.docs
	mkdir -p build
	$(BIN)/python -m typer fewfit.cli utils docs --name fewfit > build/help.md
	sed -n '/^## /,$$p' build/help.md > build/commands.md
	$(BIN)/python -m zensical build --strict --clean
	@echo "Open build/site/index.html. For search, serve it: $(BIN)/python -m http.server -b 127.0.0.1 -d build/site"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.light: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/.docs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[docs]'
	touch $@
