# make            build/pmp                  make test       unit and live tests, plain and sanitized
# make demo       profile a bundled program  make lint       every linter; FILES=... for some files
# make install    PREFIX=..., DESTDIR=...    make bench      benchmarks; SECTIONS=... for some
# make dist, deb, static                     make fuzz       the fuzzers; FUZZ_SECONDS=... each

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

LIBRARIES = libunwind-ptrace libunwind-generic libelf libdw ncursesw zlib liblzma libprotobuf-c jansson
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef

ALL_CPPFLAGS := -D_GNU_SOURCE -Ipmp -I. -isystem $(BUILD)/generated $(shell $(PKG_CONFIG) --cflags $(LIBRARIES)) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
ALL_LDLIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm $(LDLIBS)
COMPILE = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

SOURCES = $(filter-out pmp/cli/main.c,$(wildcard pmp/*/*.c pmp/arch/$(ARCH)/*.c tui/*.c))
GENERATED = $(patsubst pmp/formats/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard pmp/formats/*.proto))
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/pmp

$(BUILD)/pmp: $(call objects,pmp/cli/main.c) $(BUILD)/libpmp.a
	$(LINK)

$(BUILD)/libpmp.a: $(call objects,$(SOURCES)) $(GENERATED:.c=.o)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/objects/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: pmp/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(COMPILE) -w

clean:
	rm -rf $(BUILD)

include .make/test.mk .make/lint.mk
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
