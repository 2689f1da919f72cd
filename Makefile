# Every target sets up what it needs, given Python 3.11 or later and a C++20 compiler.
PYTHON ?= python3
VENV ?= .venv

BIN := $(abspath $(VENV))/bin
PIP := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check
BUILD := $(VENV)/build
JOBS := $(shell getconf _NPROCESSORS_ONLN)
export PATH := $(BIN):$(PATH)

# Folders are listed too, so that deleting a file causes a rebuild.
SOURCES := CMakeLists.txt bench/workloads.toml \
	$(shell find csrc python -name __pycache__ -prune -o -print)
CPP := $(shell find csrc tests -name '*.cpp' -o -name '*.hpp')

.PHONY: demo test lint format stress clean
.NOTPARALLEL:

demo: $(VENV)/.built
	"$(BIN)/widemargin" demo

test: $(VENV)/.built $(VENV)/.extra-test
	"$(BIN)/python" -m pytest $(ARGS)

stress: $(VENV)/.built $(VENV)/.extra-test
	"$(BIN)/python" tests/stress.py $(or $(ARGS),5000)

lint: $(VENV)/.built $(VENV)/.extra-test $(VENV)/.extra-lint
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/clang-format" --dry-run --Werror $(CPP)
	"$(BIN)/mypy"
	find csrc -name '*.cpp' | xargs -n 1 -P $(JOBS) "$(BIN)/clang-tidy" --quiet -p $(BUILD)

format: $(VENV)/.extra-lint
	"$(BIN)/ruff" format .
	"$(BIN)/clang-format" -i $(CPP)

clean:
	rm -rf $(BUILD) $(VENV)/.built

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# The build tools stay in the environment, so that a rebuild compiles only what changed and
# clang-tidy finds the headers that the build used.
$(VENV)/.build-tools: pyproject.toml | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb')); \
	print(*project['build-system']['requires'], sep='\n')" > $@.txt
	$(PIP) -r $@.txt cmake ninja
	touch $@

INSTALL := $(PIP) --no-build-isolation --config-settings=build-dir=$(BUILD) \
	--config-settings=cmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

$(VENV)/.built: $(VENV)/.build-tools $(SOURCES)
	@echo "Building widemargin; the first time takes a few minutes."
	$(INSTALL) .
	touch $@

$(VENV)/.extra-%: pyproject.toml | $(VENV)/.built
	$(INSTALL) ".[$*]"
	touch $@
