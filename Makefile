PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
RUN ?= runs/demo

.PHONY: install demo test lint docs cluster peer bench

install: .venv/installed

# torch goes first and by version, so that the package's range does not pull another build.
.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable ".[onnx]"
	touch $@

.venv/extra-%: .venv/installed
	$(PIP) --editable ".[$*]"
	touch $@

demo: install
	$(BIN)/stc demo --out $(RUN) --resume

test: .venv/extra-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/extra-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/_build

# torch-cluster and torch-scatter compile against the installed torch: a C++ compiler and some minutes.
cluster: install
	$(PIP) "setuptools>=77" wheel ninja
	PATH="$(abspath $(BIN)):$$PATH" $(PIP) --no-build-isolation --editable ".[cluster]"

# MMAction2, which benchmarks and some tests compare with. Its own requirements do not resolve.
peer: install
	$(PIP) --no-deps --requirement benchmarks/requirements-peer.txt
	$(PIP) --requirement benchmarks/requirements.txt

bench: peer
	$(BIN)/python -m benchmarks $(ARGS)
