PYTHON ?= python3
BIN := .venv/bin
# Each worker runs neighbouring tests, which share fixtures, and takes the other's when it has none left.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: setup demo lint check test system

setup: .venv/installed

# Compiled bytecode makes every command start two to four times sooner.
.venv/installed: pyproject.toml constraints.txt
	@test -x $(BIN)/uv || $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		$(addprefix --find-links ,$(PIP_FIND_LINKS)) --constraints constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q spillover features models serving monitoring flows
	touch $@

demo: setup
	$(BIN)/spillover demo
	@echo "To have \`spillover\` in this shell: . $(BIN)/activate"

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
