PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/installed

# Compiled bytecode makes every command start two to four times sooner.
.venv/installed: pyproject.toml constraints.txt
	@test -x $(BIN)/uv || $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		$(addprefix --find-links ,$(PIP_FIND_LINKS)) --constraints constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/spillover demo
	@echo "To have \`spillover\` in this shell: . $(BIN)/activate"

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
