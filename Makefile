# The tests need h5py, which has no build for Python 3.15 yet.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test lint test-browser test-cluster test-install

demo: .venv/installed
	$(BIN)/kgica demo --out demo

test: .venv/installed-test
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Chromium and pdftotext on PATH.
test-browser: .venv/installed-dev
	$(BIN)/pytest -m browser

# Needs root on Debian: it installs SLURM and starts it on loopback.
test-cluster: .venv/installed-dev
	.ci/cluster

test-install:
	.ci/install

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@ .venv/installed
