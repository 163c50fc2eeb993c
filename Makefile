PYTHON ?= python$(shell cat .python-version)
ORACLE_PYTHON ?= python3.12
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
RUN ?= runs/demo

.PHONY: install demo test lint docs cluster peer mediapipe bench gpu-check

install: .venv/installed

# torch goes first and by version, so that the package's range does not pull another build.
.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.15.0
	$(PIP) --editable ".[onnx,video]"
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

# MediaPipe, the oracle and peer of the pose estimator. It needs an older Python and NumPy.
mediapipe:
	test -x .venv-mediapipe/bin/python || $(ORACLE_PYTHON) -m venv .venv-mediapipe
	.venv-mediapipe/bin/pip install --quiet --no-deps mediapipe==0.10.21
	.venv-mediapipe/bin/pip install --quiet --no-warn-conflicts --requirement benchmarks/requirements-mediapipe.txt

bench: peer
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: .venv/extra-test peer
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch finds no CUDA device'"
	$(BIN)/python -m pytest tests/gpu --numprocesses 4
	$(BIN)/python -m benchmarks.epochs --device cuda
