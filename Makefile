PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench schemas

demo: .venv/.base
	$(BIN)/edgeopt demo

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/edgeopt bench --machines 1000

schemas: .venv/.base
	for file in docs/schemas/*.json; do $(BIN)/edgeopt schema $$(basename $$file .json) > $$file; done

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# One of the extras in pyproject.toml.
.venv/.%: .venv/.base
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
