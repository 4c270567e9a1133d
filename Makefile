PYTHON ?= python3
BIN := .venv/bin
# Each worker runs neighbouring tests, which share fixtures, and takes the other's when it has none left.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

# Compiled bytecode makes every command start two to four times sooner.
INSTALL := $(BIN)/python scripts/install.py --quiet --compile-bytecode --constraints constraints.txt --editable

.PHONY: install setup demo reference lint check test system

# Spillover alone.
install: .venv/installed

# Spillover with the tools that test it.
setup: .venv/installed-dev

.venv/installed: pyproject.toml constraints.txt
	@test -x $(BIN)/uv || $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(INSTALL) .
	$(BIN)/python -m compileall -q spillover features models serving monitoring flows
	@test "$$(uname)" != Darwin || $(BIN)/python -c 'import xgboost' 2>/dev/null || { echo 'XGBoost needs OpenMP. Run: brew install libomp'; exit 1; }
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) ".[dev]"
	touch $@

demo: install
	$(BIN)/spillover demo
	@echo "To have \`spillover\` in this shell: . $(BIN)/activate"

reference: install
	$(BIN)/python scripts/reference.py

# The tiers of tests are described in docs/architecture.md.
check: lint
	$(PYTEST) -m "not integration and not system"

test: setup
	$(PYTEST) -m "not system"

system: setup
	$(PYTEST) -m system

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
