# make            build/pmp                  make test       unit and live tests; also test-sanitized
# make demo       profile a bundled program  make lint       every linter; FILES=... for some files
# make install    PREFIX=..., DESTDIR=...    make bench      benchmarks; SECTIONS=... for some
# make dist, deb, static                     make fuzz       the fuzzers; FUZZ_SECONDS=... each
# V=1 shows each command in full.            make test-quick in under a minute

BUILD ?= build
CFLAGS ?= -O2 -g

# The tools may be absent until `make demo` or `make test` has installed them, hence the silence.
TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
ARCH := $(firstword $(subst -, ,$(TRIPLET)))

# To cross-compile, set CC: `make CC=aarch64-linux-gnu-gcc`.
CROSS := $(if $(filter-out $(shell uname -m),$(ARCH)),$(ARCH)-linux-gnu-)
PKG_CONFIG ?= $(CROSS)pkg-config
STRIP ?= $(CROSS)strip

LIBRARIES = libunwind-ptrace libunwind-generic libelf libdw ncursesw zlib liblzma libzstd liblz4 libprotobuf-c jansson
LIBRARY_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null)
LIBRARY_LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null)

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
	-Werror=implicit-function-declaration

# _FORTIFY_SOURCE needs optimization, and a level that the caller chose stands.
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,\
	$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING_x86_64 = -fcf-protection
HARDENING_aarch64 = -mbranch-protection=standard
HARDENING = $(FORTIFY) -fPIE -fstack-protector-strong $(HARDENING_$(ARCH))
LINK_MODE = -pie

ALL_CPPFLAGS = -D_GNU_SOURCE -DNCURSES_WIDECHAR -Ipmp -I. -isystem $(BUILD)/generated $(LIBRARY_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS = $(LINK_MODE) -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)
# One short line in place of a command; nothing under make -s.
say = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '  $(1)' &&))
COMPILE = $(call say,CC  $<) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<
LINK = $(call say,LD  $@) $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARY_LIBS) -liberty -lm -lrt -ldl $(LDLIBS)
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

FOLDERS = $(filter-out pmp/arch/%,$(wildcard pmp/* pmp/*/*)) pmp/arch/$(ARCH) tui
SOURCES = $(filter-out pmp/cli/main.c,$(wildcard $(FOLDERS:=/*.c)))
GENERATED = $(patsubst pmp/formats/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard pmp/formats/*.proto))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

.PHONY: all demo clean always
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/pmp

$(BUILD)/pmp: $(call objects,pmp/cli/main.c) $(BUILD)/libpmp.a
	$(LINK)

$(BUILD)/libpmp.a: $(call objects,$(SOURCES)) $(GENERATED:.c=.o)
	@rm -f $@
	$(call say,AR  $@) $(AR) qcs $@ $^

$(BUILD)/objects/%.o: %.c $(BUILD)/flags | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE)

# The compiler does not list what .incbin reads.
$(call objects,pmp/formats/export/flamegraph.c): $(wildcard pmp/formats/export/flamegraph.*s)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: pmp/formats/%.proto | $(BUILD)/flags
	@mkdir -p $(@D)
	$(call say,GEN $<) protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c $(BUILD)/flags
	$(COMPILE) -w

# Changes when the compiler or its flags do, so that everything is rebuilt, and the libraries checked, just then.
$(BUILD)/flags: export FLAGS = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(LIBRARY_LIBS) $(LDLIBS)
$(BUILD)/flags: always
	@mkdir -p $(@D)
	@echo "$$FLAGS" | cmp -s - $@ || { \
		sh .make/check_needs.sh '$(CC)' '$(LDFLAGS)' '$(PKG_CONFIG)' '$(ARCH)' $(LIBRARIES) && echo "$$FLAGS" > $@; }

$(BUILD)/demo: $(call objects,tests/programs/demo.c)
	$(LINK)

demo: packages/build
	+@$(SUBMAKE) $(BUILD)/pmp $(BUILD)/demo
	@sh .make/demo.sh $(BUILD)

# Installs what is missing from one group of .make/packages.txt.
packages/%:
	@sh .make/install_packages.sh $*

clean:
	rm -rf $(BUILD)

include .make/test.mk .make/lint.mk .make/package.mk
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
