PYTHON ?= python3
BIN := .venv/bin
NATIVE := pyproject.toml setup.py $(wildcard csrc/*/* core/clust/kernels/cuda/*)

.PHONY: run test lint bench

# make run INPUT=photos clusters a folder; with no INPUT, the built-in sample.
run: .venv/installed
	$(BIN)/clust pipeline $(if $(value INPUT),"$$CLUST_INPUT") --encoder dinov2 --refiner gat --optimizer bat
# Through the environment, so that no character of a folder's name reaches make or the shell.
run: export CLUST_INPUT := $(value INPUT)
unexport INPUT

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-bench
	$(BIN)/clust bench --quick

.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/python scripts/install_torch.py
	touch $@

.venv/installed: .venv/created $(NATIVE)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/created $(NATIVE)
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/installed
