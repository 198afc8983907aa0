PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test chromium postgres lock

setup: .venv/.installed

demo: .venv/.core
	$(BIN)/affinet demo

test: setup chromium postgres
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

chromium:
	@sh scripts/need-chromium.sh

postgres:
	@sh scripts/need-postgres.sh

# Pins the newest versions that pyproject.toml allows. Needs uv.
# PyTorch's CUDA libraries are left to pip, so that its CPU build needs none.
lock:
	uv pip compile pyproject.toml --group dev --all-extras --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate --quiet > requirements.new
	grep -v -E '^(cuda|nvidia|triton)' requirements.new > requirements.lock
	rm requirements.new

.venv/.core: pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --only-binary :all: --constraint requirements.lock --editable .
	touch $@

.venv/.installed: .venv/.core
	$(BIN)/pip install --quiet --only-binary :all: --requirement requirements.lock
	touch $@
