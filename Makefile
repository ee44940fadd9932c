PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNEL_SOURCES = $(shell grep -rlE --include='*.py' 'learners\.kernel|numba' app)

.PHONY: run test lint install fresh-kernels
.NOTPARALLEL:

# Options go in ARGS, as in: make run ARGS="--port 8080"
run: install fresh-kernels
	@RXRULE_LOG_FORMAT=$${RXRULE_LOG_FORMAT:-text} exec $(BIN)/rxrule serve --demo $(ARGS)

test: install fresh-kernels
	$(BIN)/pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/requirements.txt $(BIN)/rxrule

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rxrule needs Python 3.11 or later: name one, as in make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/requirements.txt: requirements.txt | $(BIN)/pip
	@echo "Installing the pinned libraries into $(VENV)"
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --requirement requirements.txt
	@# On every core and without the libraries' own tests, which is quicker than pip's way.
	-@$(BIN)/python -m compileall -qq -j 0 -x 'site-packages/.*/tests/' $(VENV)/lib app
	@cp requirements.txt $@

$(BIN)/rxrule: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .

# numba notices a change to a kernel's own file, but not to a kernel that it calls in another.
fresh-kernels:
	@find app -name '*.nb[ic]' ! -newer "$$(ls -t $(KERNEL_SOURCES) | head -n 1)" -delete
