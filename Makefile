PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Wheels only, so that a library with no build for this Python fails in seconds, and not after compiling for minutes.
INSTALL := $(BIN)/pip install --disable-pip-version-check --no-compile --only-binary :all: --constraint requirements.txt
# On every core and without the libraries' own tests, which is quicker than pip's way.
BYTECODE := $(BIN)/python -m compileall -qq -j 0 -x 'site-packages/.*/tests/' $(VENV)/lib app
PROGRESS := grep --line-buffered -oE '^(Collecting [A-Za-z0-9_.-]+|Installing collected packages)'

SHELL := bash
.SHELLFLAGS := -o pipefail -c
.PHONY: run test test-all lint install
.NOTPARALLEL:

# Options go in ARGS, as in: make run ARGS="--port 8080"
run: $(VENV)/installed
	@RXRULE_LOG_FORMAT=$${RXRULE_LOG_FORMAT:-text} exec $(BIN)/rxrule serve --demo $(ARGS)

# `test` leaves out the long statistical and fault tests.
test: SELECTED := -m "not slow"
test test-all: install
	@$(BIN)/rxrule compile
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(SELECTED) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed-dev

# Made afresh when it is missing or was made for another Python.
$(VENV)/python-3.15:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("rxrule needs Python 3.15 or later: name one, as in make run PYTHON=python3.15")'
	$(PYTHON) -m venv --clear $(VENV)
	@touch $@

$(VENV)/installed: EXTRAS :=
$(VENV)/installed-dev: EXTRAS := [dev]
$(VENV)/installed $(VENV)/installed-dev: requirements.txt pyproject.toml $(VENV)/python-3.15
	@echo "Installing the pinned libraries into $(VENV)"
	@$(INSTALL) --editable '.$(EXTRAS)' | { $(PROGRESS) || true; }
	-@$(BYTECODE)
	@touch $(VENV)/installed $@
