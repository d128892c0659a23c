PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
SEEDS ?= 1-250
# The tests start many Python processes, and without bytecode each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint bench sweep simulate translations lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --require-hashes --no-deps -r requirements.lock
	$(PIP) install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: install
	$(BIN)/python manage.py demo

test: install
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m tests.benchmarks $(ARGS)

sweep: install
	$(BIN)/python -m tests.faults $(ARGS)

simulate: install
	SEEDS=$(SEEDS) $(BIN)/pytest -n 2 --dist worksteal tests/simulation $(ARGS)

translations: install
	$(BIN)/pybabel --quiet compile --domain statement --directory agents/statement/locale

lock: install
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --extra openai --extra languages --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate --output-file requirements.lock
