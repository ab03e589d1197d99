PYTHON_VERSION := $(strip $(shell cat .python-version))
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test test-slow lint bench constraints

install: $(INSTALLED)

# ARGS goes to the command, as in `make run ARGS="model.onnx --http-port 9000"`.
run: $(INSTALLED)
	$(BIN)/graphmill serve $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 2 $(ARGS)

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python proto/generate.py --check
	$(BIN)/python clients/python/generate_ops.py --check

bench: $(INSTALLED)
	$(BIN)/python -m bench.engine $(ARGS)

# It does not install, since the old pins may contradict a changed pyproject.toml.
constraints: | $(BIN)/uv
	sed -n '/^#/p' constraints.txt > .venv/constraints.txt
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python $(BIN)/python \
		--no-header --no-annotate >> .venv/constraints.txt
	mv .venv/constraints.txt constraints.txt

# Where Python may not write bytecode, each process would otherwise compile torch again.
$(INSTALLED): pyproject.toml constraints.txt .python-version | $(BIN)/uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --constraints constraints.txt --editable . --group dev
	touch $@

$(BIN)/uv: | $(BIN)/python$(PYTHON_VERSION)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

# Named for its version, so that a new .python-version makes a new environment.
$(BIN)/python$(PYTHON_VERSION):
	$(PYTHON) -m venv --clear .venv
