# Each check of each file is a target, so that they run in parallel and one failure hides no other.

FILES = $(wildcard pmp tui tests man .ci .make)
LINTED = $(shell find $(FILES) -type f)
OTHER_ARCHES = $(filter-out pmp/arch/$(ARCH)/%,$(wildcard pmp/arch/*/*.c))

# Test programs do odd things on purpose, and each is built with its own flags: only their layout is checked.
COMPILED = $(filter-out tests/programs/% $(OTHER_ARCHES),$(filter %.c,$(LINTED)))

# Where the CPU is x86-64, the ARM64 port is checked against Debian's headers for it.
ARM64_SOURCES = $(filter pmp/arch/aarch64/%.c tests/unit/test_arm64_code.c,$(LINTED))
ARM64_FLAGS = --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include -D_GNU_SOURCE -Ipmp -std=gnu11

LINTS = $(addprefix lint/format/,$(filter %.c %.h %.cc %.cpp,$(LINTED))) \
	$(addprefix lint/python/,$(filter %.py,$(LINTED))) \
	$(addprefix lint/shell/,$(filter %.sh %.bash .ci/run,$(LINTED))) \
	$(addprefix lint/man/,$(filter man/%.1 man/%.5,$(LINTED))) \
	$(addprefix lint/gcc/,$(COMPILED)) $(addprefix lint/clang/,$(COMPILED)) \
	$(addprefix lint/tidy/,$(COMPILED)) lint/layers \
	$(if $(filter x86_64,$(ARCH)),$(addprefix lint/arm64/,$(ARM64_SOURCES)))

# Paths explored in each function: a fifth of the default, which takes minutes.
ANALYZER_BUDGET = -Xclang -analyzer-config -Xclang max-nodes=45000

.PHONY: lint lints
lint: packages/lint
	+@$(SUBMAKE) --silent $(BUILD)/flags $(GENERATED)
	+@$(SUBMAKE) --keep-going --output-sync lints
	@echo 'lint: $(words $(LINTS)) checks passed'

lints: $(LINTS)

lint/format/%:
	@clang-format --dry-run --Werror $*
lint/python/%:
	@flake8 $*
lint/shell/%:
	@shellcheck --external-sources $*
lint/man/%:
	@mandoc -T lint -W warning $*
lint/gcc/%:
	@gcc $(ALL_CPPFLAGS) $(ALL_CFLAGS) -O2 -g0 -Werror -S -o /dev/null $*
lint/clang/%:
	@clang $(ALL_CPPFLAGS) $(ALL_CFLAGS) -Werror -fsyntax-only $*
lint/tidy/%:
	@clang-tidy --quiet $* -- $(ALL_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics $(ANALYZER_BUDGET)
lint/arm64/%:
	@clang $(ARM64_FLAGS) $(WARNINGS) -Werror -fsyntax-only $*
	@clang-tidy --quiet $* -- $(ARM64_FLAGS) -fno-caret-diagnostics $(ANALYZER_BUDGET)
lint/layers:
	@$(PYTHON) .make/check_layers.py $(filter pmp/%.c pmp/%.h tui/%.c tui/%.h,$(LINTED))
	@$(PYTHON) .make/check_layers.py --circles
