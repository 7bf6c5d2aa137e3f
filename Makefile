PYTHON ?= python3
BIN := .venv/bin
# Versions 0.1 and 0.2.0.
RELEASES := 04ae492 48219b1

.PHONY: run test test-slow faults gate test-oldest check-install lint docs benchmark constraints

run: .venv/.installed
	$(BIN)/python -m pipeline kernel=rbf solver=osqp -m

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2

test-slow: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 -m 'slow and not long'

faults: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 -m '' tests/pipeline/cli/test_faults.py tests/pipeline/cli/test_parallel.py

gate: $(RELEASES:%=build/gate/%/studies/index.json)
	KERNELSWEEP_GATE=build/gate $(BIN)/python -m pytest -n 2 -m '' tests/stored/test_gate.py

build/gate/%/studies/index.json: tests/stored/released_studies.py | .venv/.installed-dev
	rm -rf build/gate/$* && mkdir -p build/gate/$*/code $(@D)
	git archive $* | tar -x -C build/gate/$*/code
	cd $(@D) && PYTHONPATH='$(CURDIR)/build/gate/$*/code' \
	  '$(CURDIR)/$(BIN)/python' '$(CURDIR)/$<' '$(CURDIR)/build/gate/$*/code' >../log.txt 2>&1 \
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
