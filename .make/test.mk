# Tests, fuzzers and benchmarks.

PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -B -m pytest $(IN_PARALLEL) $(PYTEST_FLAGS)
IN_PARALLEL = $(shell $(PYTHON) -c 'import xdist' 2>/dev/null && echo --numprocesses=2 --dist=loadfile)
FUZZ_SECONDS ?= 60

UNIT_TESTS = $(patsubst tests/%.c,%,$(wildcard tests/unit/test_*.c))
FUZZERS = $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
BENCH_PROGRAMS = $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
UNIT_HELPERS = $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
FUZZ_HELPERS = $(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))
SANITIZERS = -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

# Archives, so that each program takes only the helpers that it uses.
$(BUILD)/libunit.a: $(call objects,$(UNIT_HELPERS))
$(BUILD)/libfuzz.a: $(call objects,$(FUZZ_HELPERS))
$(BUILD)/libunit.a $(BUILD)/libfuzz.a:
	@rm -f $@
	$(call say,AR  $@) $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/libunit.a $(BUILD)/libpmp.a
	@mkdir -p $(@D)
	$(LINK) -lcmocka

$(BUILD)/bench/%: $(BUILD)/objects/tests/bench/%.o $(BUILD)/libunit.a $(BUILD)/libpmp.a
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/fuzz_%: $(BUILD)/objects/tests/fuzz/fuzz_%.o $(BUILD)/libfuzz.a $(BUILD)/libpmp.a
	$(LINK) -fsanitize=fuzzer

# `make build/asan/pmp`, `make build/asan/unit/test_NAME` and `make build/fuzz/fuzz_NAME` use trees of their own.
SANITIZED_MAKE = $(SUBMAKE) BUILD=$(BUILD)/asan FORTIFY= CFLAGS='$(SANITIZERS)'
FUZZING_MAKE = $(SUBMAKE) BUILD=$(BUILD)/fuzz FORTIFY= CC=clang CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'

$(BUILD)/asan/%: always
	+@$(SANITIZED_MAKE) $@

$(BUILD)/fuzz/%: always
	+@$(FUZZING_MAKE) $@

.PHONY: test test-programs test-quick test-sanitized fuzz bench

test-programs: $(BUILD)/pmp $(addprefix $(BUILD)/,$(UNIT_TESTS))

QUICK_TESTS = tests/unit $(patsubst %,tests/live/test_%.py,check command_line empty load_text refusals reports)

test test-quick: packages/test
	+@$(SUBMAKE) test-programs
	PMP=$(BUILD)/pmp $(PYTEST) $(if $(filter test-quick,$@),$(QUICK_TESTS),tests)

test-sanitized: packages/test
	+@$(SANITIZED_MAKE) test-programs
	PMP=$(BUILD)/asan/pmp PMP_TEST_SANITIZED=1 $(PYTEST) -m 'not unsanitized' tests

fuzz: packages/fuzz
	+@$(FUZZING_MAKE) $(FUZZERS:%=$(BUILD)/fuzz/fuzz_%)
	+@$(SUBMAKE) --keep-going --output-sync $(FUZZERS:%=run-fuzzer/%)

run-fuzzer/%:
	@sh .make/fuzz.sh $(BUILD)/fuzz $* -max_total_time=$(FUZZ_SECONDS) $(FUZZ_FLAGS)

bench: packages/bench
	+@$(SUBMAKE) --silent $(BUILD)/pmp $(BENCH_PROGRAMS)
	@PMP=$(BUILD)/pmp PYTHONPATH=tests/live $(PYTHON) -B tests/bench/bench.py $(if $(BRIEF),--brief) $(SECTIONS)

.PHONY: test-arm64 test-x86_64 test-builds
test-arm64 test-x86_64: test-%: packages/%
	@$(PYTHON) -B tests/guests/run.py $(BUILD)/$* '$(BOOTS)' $(PYTEST_FLAGS)

test-builds: packages/builds
	@$(PYTHON) -B tests/guests/builds.py $(BUILD)/builds $(SYSTEMS)
