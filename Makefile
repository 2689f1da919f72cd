# Every target sets up what it needs, given Python 3.14 or later and a C++20 compiler.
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

.PHONY: demo test stress lint format wheel sanitize sanitize-memory sanitize-threads emulate clean
.NOTPARALLEL:

demo: $(VENV)/.built
	"$(BIN)/widemargin" demo

test: $(VENV)/.built $(VENV)/.extra-test
	"$(BIN)/python" -m pytest -n auto $(ARGS)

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

# Leaves an sdist, and a manylinux wheel built from it, in dist/.
wheel: $(VENV)/.build-tools
	$(PIP) build auditwheel patchelf
	.ci/check-wheel

sanitize: sanitize-memory sanitize-threads

# The sanitized package is installed beside the ordinary one. Python is not built with the runtime,
# so that is preloaded, and leaks are sought in the check program alone. The two tests left out
# measure the allocator that the sanitizer replaces.
SANITIZED := $(abspath $(VENV))/sanitized
sanitize-memory: $(VENV)/.sanitized $(VENV)/.extra-test
	$(CTEST) $(BUILD)-memory
	PYTHONPATH="$(SANITIZED)" PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	"$(BIN)/python" -m pytest --capture=sys -k "not failed_allocation and not memory_is_flat" $(ARGS)

sanitize-threads: $(VENV)/.build-tools
	$(call check_core,threads,-DCMAKE_CXX_FLAGS="-fsanitize=thread -g1")

# Needs an x86-64 machine with qemu-user and g++-aarch64-linux-gnu. Nehalem has no AVX, and Haswell
# has AVX2 but no AVX-512.
EMULATED_TESTS := "$(BIN)/python" -m pytest tests/solver/test_simd.py -k "not another"
emulate: $(VENV)/.built $(VENV)/.extra-test
	qemu-x86_64 -cpu Nehalem $(EMULATED_TESTS)
	qemu-x86_64 -cpu Haswell $(EMULATED_TESTS)
	$(call check_core,aarch64,-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_EXE_LINKER_FLAGS=-static \
	  -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64)

clean:
	rm -rf $(BUILD) $(BUILD)-* $(VENV)/.built $(VENV)/.sanitized "$(SANITIZED)" dist

CTEST := "$(BIN)/ctest" --output-on-failure --no-tests=error --test-dir

# Builds tests/native without Python and runs it: $(call check_core,NAME,CMAKE OPTIONS)
define check_core
"$(BIN)/cmake" -S . -B $(BUILD)-$1 -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DPython_EXECUTABLE="$(BIN)/python" -DWIDEMARGIN_MODULES=OFF -DWIDEMARGIN_CHECK=ON $2
"$(BIN)/cmake" --build $(BUILD)-$1
$(CTEST) $(BUILD)-$1
endef

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# The build tools stay in the environment, so that a rebuild compiles only what changed and
# clang-tidy finds the headers that the build used. They also build test dependencies that come as
# source, for which the old setuptools that pythran asks for needs `wheel`.
$(VENV)/.build-tools: pyproject.toml | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb')); \
	print(*project['build-system']['requires'], sep='\n')" > $@.txt
	$(PIP) -r $@.txt cmake ninja wheel
	touch $@

INSTALL := $(PIP) --no-build-isolation -C build-dir=$(BUILD) \
	-C cmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON

$(VENV)/.built: $(VENV)/.build-tools $(SOURCES)
	@echo "Building widemargin; the first time takes a few minutes."
	$(INSTALL) .
	touch $@

$(VENV)/.extra-%: pyproject.toml | $(VENV)/.built
	$(INSTALL) ".[$*]"
	touch $@

$(VENV)/.sanitized: $(VENV)/.build-tools $(SOURCES) $(CPP)
	CXX=g++ CXXFLAGS="-O1 -g1 -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all \
	-fsanitize=address,undefined,float-cast-overflow" \
	$(PIP) --no-build-isolation --no-deps --upgrade --target "$(SANITIZED)" \
	  -C build-dir=$(BUILD)-memory -C cmake.build-type=Debug -C install.strip=false \
	  -C cmake.define.WIDEMARGIN_CHECK=ON .
	touch $@
