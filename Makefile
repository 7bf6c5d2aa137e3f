PYTHON ?= python3
BIN := .venv/bin
RELEASE := 04ae492
GATE := build/gate-$(RELEASE)

.PHONY: run test test-slow faults gate test-oldest check-install lint docs benchmark constraints

run: .venv/.installed
	$(BIN)/python -m pipeline kernel=rbf solver=osqp -m

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2

test-slow: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 -m 'slow and not long'

faults: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 -m '' tests/pipeline/cli/test_faults.py tests/pipeline/cli/test_parallel.py

gate: $(GATE)/studies/index.json
	KERNELSWEEP_GATE=$(GATE)/studies $(BIN)/python -m pytest -n 2 -m '' tests/stored/test_gate.py

$(GATE)/studies/index.json: tests/stored/released_studies.py | .venv/.installed-dev
	rm -rf $(GATE) && mkdir -p $(GATE)/code $(GATE)/studies
	git archive $(RELEASE) | tar -x -C $(GATE)/code
	cd $(GATE)/studies && PYTHONPATH='$(CURDIR)/$(GATE)/code' \
	  '$(CURDIR)/$(BIN)/python' '$(CURDIR)/tests/stored/released_studies.py' '$(CURDIR)/$(GATE)/code' >../log.txt 2>&1 \
	  || { tail ../log.txt; exit 1; }

test-oldest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --compile-bytecode --python build/oldest --resolution lowest-direct -e '.[dev]'
	build/oldest/bin/python -m pytest -n 2

check-install:
	.ci/check-install wheel
	.ci/check-install git

constraints: .venv/.installed-dev
	{ echo "# The versions that the tests ran with on Python 3.11 (make constraints)."; \
	  $(BIN)/python -m pip freeze --exclude-editable; } >constraints.txt

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	rm -rf build/manual && mkdir -p build/manual && cp -R README.md CHANGELOG.md docs examples build/manual
	$(BIN)/mkdocs build
	@echo "The manual is in build/site/index.html."

benchmark: .venv/.installed
	$(BIN)/python -m benchmarks search

$(BIN)/python:
	@echo "Making a Python environment in .venv."
	@$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing kernelsweep and its libraries into .venv. This happens once, and takes a few minutes."
	$(BIN)/python -m pip install -e .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing kernelsweep and the tools to test it into .venv. This happens once, and takes a few minutes."
	$(BIN)/python -m pip install -e '.[dev]'
	@touch $@ .venv/.installed
