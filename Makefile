# make              build into build/release          make demo      try it, with no network and no API key
# make test         all tests, plain and sanitized    make lint      formatting, linters, layers
# make install      honours PREFIX and DESTDIR        make bench     speed, beside other ways to run
# VARIANT=sanitize builds with ASan and UBSan, and VARIANT=fuzz for libFuzzer.

PREFIX  ?= /usr/local
override PREFIX := $(if $(filter ~/%,$(PREFIX)),$(HOME)$(PREFIX:~%=%),$(PREFIX))
VARIANT ?= release
BUILD   := build/$(VARIANT)
PYTHON  := /usr/bin/python3

# The libraries by their names in pkg-config, with the oldest version that will do.
NEEDED   := jansson:2.13 libevent_core:2.1 libseccomp:2.5 libpsl libidn2 libnftables:0.9.8 libmnl libcares:1.17 \
            openssl:3.0 libgit2:1.1 libsodium:1.0.18 vterm:0.1 ncursesw libnghttp2:1.43 libzstd:1.4 zlib yaml-0.1
PACKAGES := $(foreach library,$(NEEDED),$(firstword $(subst :, ,$(library))))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
            -Wpointer-arith -Wimplicit-fallthrough -Wno-missing-field-initializers
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection

CFLAGS ?= -O2 -g
release_CFLAGS  := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
sanitize_CFLAGS := -O1 -U_FORTIFY_SOURCE -DWEIR_SANITIZED -fno-omit-frame-pointer \
                   -fsanitize=address,undefined -fno-sanitize-recover=all
fuzz_CFLAGS     := $(sanitize_CFLAGS) -fsanitize=fuzzer-no-link

# pkg-config is asked once, and only when a rule needs it: `make demo` may first have to install it.
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := $$(shell pkg-config --cflags $(PACKAGES)))$(LIBRARY_CFLAGS)$(if \
            $(filter 0,$(.SHELLSTATUS)),,$(error A library is missing; `scripts/packages build` installs them))
LIBRARIES = $(eval LIBRARIES := $$(LDLIBS) $$(shell pkg-config --libs $(PACKAGES)) \
            -liniparser -linotifytools -lhttp_parser -lm -pthread)$(LIBRARIES)

SOURCE_FLAGS = -std=gnu17 -D_GNU_SOURCE -Iinclude -I$(BUILD)/generated $(LIBRARY_CFLAGS) $(CPPFLAGS) $(WARNINGS)
COMMON_FLAGS = $(HARDENING) -ffunction-sections -fdata-sections $(CFLAGS) $(WERROR)
COMPILE = $(CC) $(SOURCE_FLAGS) $(COMMON_FLAGS) $($(VARIANT)_CFLAGS) -MMD -MP
LINK_FLAGS = -Wl,--as-needed,--gc-sections,-z,relro,-z,now $(LDFLAGS)
LINK = $(CC) $(COMMON_FLAGS) $($(VARIANT)_CFLAGS) -pie $(LINK_FLAGS)

# src/cli/main.c is bin/weir, and each main_NAME.c is a helper. The rest forms one archive, from which
# a program takes only what it uses, and so loads only its own libraries.
SOURCES  := $(sort $(shell find src $(wildcard ui) -name '*.c'))
MAINS    := $(foreach source,$(SOURCES),$(if $(filter main.c main_%,$(notdir $(source))),$(source)))
ARCHIVE  := $(BUILD)/libweir.a
# Linked before the archive, this takes the place of jansson.
STATIC_DOC := $(BUILD)/obj/src/base/doc_static.o
OBJECTS  := $(filter-out $(STATIC_DOC),$(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(MAINS),$(SOURCES))))
program   = $(if $(filter %/main.c,$1),bin/weir,libexec/weir/weir-$(subst _,-,$(patsubst main_%.c,%,$(notdir $1))))
PROGRAMS := $(foreach main,$(MAINS),$(call program,$(main)))
DATA     := $(addprefix share/weir/,$(shell find $(wildcard config themes) /dev/null -type f))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: all FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(addprefix $(BUILD)/,$(PROGRAMS) $(DATA)) $(ARCHIVE)

# Writes $1 to the target only if it differs, so that what depends on it is rebuilt only then.
define remember
@mkdir -p $(@D)
@echo '$1' | cmp -s - $@ || echo '$1' >$@
endef

COMMANDS := $(filter-out %/table.c,$(filter src/cli/commands/%,$(SOURCES)))

$(BUILD)/generated/objects: FORCE
	$(call remember,$(OBJECTS))
$(BUILD)/generated/commands.inc: FORCE
	$(call remember,$(patsubst src/cli/commands/%.c,COMMAND(%),$(COMMANDS)))
$(BUILD)/generated/libraries: Makefile scripts/check-libraries
	@COMPILER='$(CC) $(CPPFLAGS) $(LDFLAGS)' STATIC_FLAGS='-static-pie $(STATIC_LDFLAGS)' scripts/check-libraries $(NEEDED)
	@mkdir -p $(@D) && touch $@
GENERATED := $(BUILD)/generated/commands.inc $(BUILD)/generated/libraries

$(BUILD)/obj/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(ARCHIVE): $(OBJECTS) $(BUILD)/generated/objects
	@rm -f $@
	@$(AR) rcsPT $@ $(OBJECTS)

define program_rule
$(BUILD)/$(call program,$1): $(BUILD)/obj/$(1:.c=.o) $(ARCHIVE)
	@mkdir -p $$(@D)
	$$(LINK) $$^ $$(filter-out $$($(VARIANT)_$(basename $(notdir $1))_UNUSED),$$(LIBRARIES)) -o $$@
endef

# The linker keeps a library even if it drops all the code that calls it, and every start would load it.
release_main_reader_UNUSED  := -lpsl -lidn2
release_main_gateway_UNUSED := -lpsl -lidn2
release_main_sandbox_UNUSED := -lpsl -lidn2 -liniparser

# These run inside, also in images that have no C library. So they are static, which ASan cannot be. They use
# no library but the C library, since many distributions have no other as a static one. STATIC_LDFLAGS
# is for a system that keeps libc.a apart.
STATIC_MAINS := $(filter %/main_init.c %/main_probe.c,$(MAINS))
ifeq ($(VARIANT),release)
define static_rule
$(BUILD)/$(call program,$1): $(BUILD)/obj/$(1:.c=.o) $(STATIC_DOC) $(ARCHIVE)
	@mkdir -p $$(@D)
	$$(CC) $$(COMMON_FLAGS) -static-pie $$(LINK_FLAGS) $$(STATIC_LDFLAGS) $$^ -o $$@
endef
else
define static_rule
$(BUILD)/$(call program,$1): static-programs
	@cmp -s build/release/$(call program,$1) $$@ || install -D build/release/$(call program,$1) $$@
endef
.PHONY: static-programs
static-programs:
	@$(MAKE) VARIANT=release $(foreach main,$(STATIC_MAINS),build/release/$(call program,$(main)))
endif

# Libraries that are preloaded into other programs, of any C library.
PRELOADED_MAINS := $(filter %/main_automount.c %/main_append.c,$(MAINS))
define preloaded_rule
$(BUILD)/$(call program,$1): $1 | $(GENERATED)
	@mkdir -p $$(@D)
	$$(CC) $$(CPPFLAGS) $$(WARNINGS) $$(CFLAGS) -fPIC -fno-stack-protector -shared -nostdlib $$(LINK_FLAGS) $$< -o $$@
endef

$(foreach main,$(filter-out $(STATIC_MAINS) $(PRELOADED_MAINS),$(MAINS)),$(eval $(call program_rule,$(main))))
$(foreach main,$(STATIC_MAINS),$(eval $(call static_rule,$(main))))
$(foreach main,$(PRELOADED_MAINS),$(eval $(call preloaded_rule,$(main))))

$(BUILD)/share/weir/%: %
	@mkdir -p $(@D)
	@cp $< $@

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBRARIES) -lcmocka -o $@

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(ARCHIVE) | $(addprefix $(BUILD)/,$(DATA))
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

$(BUILD)/unit/test_doc_static: $(BUILD)/obj/tests/unit/test_doc_static.o $(STATIC_DOC) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBRARIES) -lcmocka -o $@

$(BUILD)/fuzzers/fuzz_doc_static: $(BUILD)/obj/tests/fuzz/fuzz_doc_static.o $(STATIC_DOC) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

-include $(shell find $(wildcard $(BUILD)/obj) /dev/null -name '*.d')

include $(wildcard make/*.mk)
