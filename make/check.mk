# Tests, linters and benchmarks.

JOBS    ?= $(shell nproc)
TREE     = $(shell find .ci config include make packaging scripts src tests ui -type f \
             -not -path '*/corpus/*' -not -path '*/node_modules/*' -not -path '*/__pycache__/*')
C_FILES  = $(filter %.c %.h,$(TREE))
scripts  = $(shell awk 'FNR == 1 && /^\x23(!.*$1|.*shell=$1)/ {print FILENAME} {nextfile}' $(TREE))
PYTHON_FILES = $(sort $(filter %.py,$(TREE)) $(call scripts,python))
SHELL_FILES  = $(call scripts,(ba)?sh)
CHANGED  = $(shell git diff --name-only HEAD; git ls-files --others --exclude-standard)
PEER    ?= build/peer
FILES   ?= $(C_FILES)
# How far clang-tidy's analyzer follows the paths of one function. This is clang's own default.
NODES   ?= 225000

.PHONY: test unit protocol e2e bench lint tidy format clean

test:
	@scripts/packages build run test microvm
	-$(MAKE) build/microvm/kernel.deb
	$(MAKE) -j$(JOBS) unit
	$(MAKE) e2e
	+tests/package/staged-install
	$(MAKE) -j$(JOBS) VARIANT=sanitize unit
	$(MAKE) VARIANT=sanitize e2e
	tests/fuzz/run

unit: $(UNIT_TESTS) all
	@for test in $(UNIT_TESTS); do $$test || exit 1; done

protocol: $(BUILD)/unit/test_protocol
	WEIR_WRITE_PROTOCOL=1 $<

e2e: all
	tests/e2e/run $(BUILD) -q -n $(JOBS) $(TESTS)

bench:
	@scripts/packages build run test bench microvm
	$(MAKE) -j$(JOBS) all $(PEER)/node_modules/.package-lock.json build/microvm/kernel.deb $(RELEASED)/root
	@echo "$$(nproc) cores of$$(sed -n 's/^model name.*://p' /proc/cpuinfo | head -n 1), Linux $$(uname -r)"
	WEIR_TEST_AGENTS=$(PEER) WEIR_TEST_RELEASED=$(abspath $(RELEASED))/root \
	    tests/e2e/run $(BUILD) -qs -o python_files='bench_*.py' $(or $(TESTS),tests/bench)

build/peer/node_modules/.package-lock.json: tests/bench/package.json
	install -D -m 644 $< build/peer/package.json
	cd build/peer && npm install --no-audit --no-fund

lint: all tidy
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	black --quiet --check --diff --line-length 110 $(PYTHON_FILES)
	$(PYTHON) -m flake8 --max-line-length 110 --extend-ignore E203 $(PYTHON_FILES)
	scripts/check-layers $(BUILD)

tidy: $(GENERATED)
	@printf '%s\n' $(filter %.c,$(FILES)) | \
	    xargs -P $(JOBS) -I{} clang-tidy --quiet {} -- $(SOURCE_FLAGS) -fno-caret-diagnostics \
	        -Xclang -analyzer-config -Xclang max-nodes=$(NODES)

# Formats the files that differ from HEAD.
format:
	$(if $(filter $(CHANGED),$(C_FILES)),clang-format -i $(filter $(CHANGED),$(C_FILES)))
	$(if $(filter $(CHANGED),$(PYTHON_FILES)),black -q -l 110 $(filter $(CHANGED),$(PYTHON_FILES)))

clean:
	rm -rf build
