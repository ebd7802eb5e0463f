BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

LIBRARIES = libunwind-ptrace libunwind-generic libelf libdw ncursesw zlib liblzma libprotobuf-c jansson
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef -Werror
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

ALL_CPPFLAGS := -D_GNU_SOURCE -Ipmp -I. -I$(BUILD)/generated $(shell $(PKG_CONFIG) --cflags $(LIBRARIES)) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
LDLIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm

SOURCES = $(filter-out pmp/cli/main.c,$(wildcard pmp/*/*.c pmp/arch/$(ARCH)/*.c tui/*.c))
OBJECTS = $(SOURCES:%.c=$(BUILD)/objects/%.o)

$(BUILD)/pmp: $(BUILD)/objects/pmp/cli/main.o $(BUILD)/libpmp.a
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/libpmp.a: $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/libpmp.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

.SECONDARY:
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
