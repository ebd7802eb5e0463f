# Unit tests, fuzzers and benchmark programs.

UNIT_HELPERS = $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
FUZZ_HELPERS = $(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))
SANITIZERS = -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

# Archives, so that each program takes only the helpers that it uses.
$(BUILD)/libunit.a: $(call objects,$(UNIT_HELPERS))
$(BUILD)/libfuzz.a: $(call objects,$(FUZZ_HELPERS))
$(BUILD)/libunit.a $(BUILD)/libfuzz.a:
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/libunit.a $(BUILD)/libpmp.a
	@mkdir -p $(@D)
	$(LINK) -lcmocka

$(BUILD)/bench/%: $(BUILD)/objects/tests/bench/%.o $(BUILD)/libunit.a $(BUILD)/libpmp.a
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/fuzz_%: $(BUILD)/objects/tests/fuzz/fuzz_%.o $(BUILD)/libfuzz.a $(BUILD)/libpmp.a
	$(LINK) -fsanitize=fuzzer

# `make build/asan/pmp`, `make build/asan/unit/test_NAME` and `make build/fuzz/fuzz_NAME` use trees of their own.
SANITIZED_MAKE = $(MAKE) --no-print-directory BUILD=$(BUILD)/asan CFLAGS='$(SANITIZERS)'
FUZZING_MAKE = $(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'

.PHONY: always
$(BUILD)/asan/%: always
	+$(SANITIZED_MAKE) $@

$(BUILD)/fuzz/%: always
	+$(FUZZING_MAKE) $@
