PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
EXTRAS ?= dev
OUT ?= runs/quick-$(shell date +%Y%m%d-%H%M%S)
BIN = $(VENV)/bin
PEERS ?= .venv-peers

.PHONY: distill test lint docs benchmarks

distill: $(VENV)/has-train
	$(BIN)/crossnav distill --out "$(OUT)"

# imitation holds gymnasium at 0.29, so the environment's tests run again with 1.x laid over it.
test: $(VENV)/has-$(EXTRAS) $(VENV)/gymnasium1
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile
	OMP_NUM_THREADS=1 PYTHONPATH=$(VENV)/gymnasium1 $(BIN)/python -m pytest tests/envs/test_navigation.py tests/envs/test_vector.py

lint: $(VENV)/has-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/has-docs
	$(BIN)/zensical build --strict --clean

benchmarks: $(VENV)/has-dev,mujoco,ros-tests $(VENV)/gymnasium1 $(PEERS)/built
	PYTHONPATH=$(VENV)/gymnasium1 $(BIN)/python benchmarks/speed.py --peers $(PEERS)/bin/python $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-docs: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@

$(VENV)/has-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(VENV)/gymnasium1: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps --target $@ "gymnasium>=1.1,<2"

$(PEERS)/built:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet jaxmarl==0.2.0 "ir-sim==2.12.*"
	touch $@

include isaaclab.mk
