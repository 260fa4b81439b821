# Every target makes its own environment, so a fresh clone needs only Python and make.
PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin
RESULTS := src/widebench/datasets/results/open
# With it, every command and worker that a test starts would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo results test test-browsers test-heavy test-manual lint

demo: $(VENV)/.demo
	$(BIN)/python examples/make_cohort.py
	$(BIN)/widebench run examples/cohort.csv --target response
	$(BIN)/widebench analyze open
	$(BIN)/widebench report open

# The results that ship with the package. Keep the machine idle, as the times of the fits are among them.
results: $(VENV)-heavy/.all
	$(VENV)-heavy/bin/widebench run $(RESULTS).toml --out runs/open
	rm -rf runs/open-release
	$(VENV)-heavy/bin/widebench export runs/open --compact --out runs/open-release
	cp runs/open-release/release.zip $(RESULTS).zip

test: $(VENV)/.dev
	$(BIN)/pytest -n auto -m "not heavy and not manual and not browsers"

test-browsers: $(VENV)/.dev
	$(BIN)/pytest -m browsers

test-manual: $(VENV)/.dev
	$(BIN)/pytest -n auto -m manual

test-heavy: $(VENV)-heavy/.all
	$(VENV)-heavy/bin/pytest -n auto -m heavy
	PYTHONPATH=$(abspath $(VENV)-heavy/tabpfn-wide) $(VENV)-heavy/bin/pytest -n auto -m heavy -k tabpfn-wide tests/models

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# Apart from the other, so that 'make test' shows that the base install needs no torch.
# TabPFN-Wide and its older TabPFN go in a folder, which stands for a second environment.
$(VENV)-heavy/.all: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(TORCH)
	$(@D)/bin/python -m pip install --quiet --editable ".[all,dev]" $(TORCH)
	$(@D)/bin/python -m pip install --quiet --upgrade --no-deps --target $(@D)/tabpfn-wide tabpfnwide==0.4.1 tabpfn==9.0.0
	touch $@
