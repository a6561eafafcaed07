PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# The tests start hundreds of processes, and without bytecode each would compile the whole product.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint constraints

run: $(INSTALLED)
	$(BIN)/countersign demo

test: lint
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

# Pins the newest versions that resolve together, in an environment that holds nothing else.
constraints:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/pip" install --quiet --disable-pip-version-check --editable '.[dev]'; \
	"$$scratch/bin/pip" list --format=freeze --exclude-editable --exclude pip --exclude setuptools > "$$scratch/pins"; \
	cp "$$scratch/pins" constraints.txt
