# `make install` and `make dist`. The programs keep the layout of $(BUILD), in PREFIX/lib/openhca,
# and find their files from where they are.
PREFIX  ?= /usr/local
DESTDIR ?=

SHIPPED_PROGRAMS := hca hca-ipoib hca-sim hca-window rfdts
SHIPPED := $(SHIPPED_PROGRAMS:%=$(BUILD)/bin/%) $(BENCH_LIBRARY) $(VERBS_LIBRARY) $(UVERBS_LIBRARY) \
           $(CM_AGENT) $(LANES_MODEL) $(GUEST_PROGRAMS) \
           $(foreach p,$(PROFILES),$(call simulation_files,$p)) $(LITE_IMAGES)
SHIPPED_GUEST := $(addprefix $(GUEST)/,vmlinux shared-root.cpio module/openhca.ko bin \
                   root/bin root/lib/modules ready)
STAGE   := $(BUILD)/dist/openhca-$(VERSION)-$(shell uname -m)
SOURCES_ARCHIVE  := $(BUILD)/dist/openhca-$(VERSION).tar.gz
PROGRAMS_ARCHIVE := $(STAGE).tar.gz
TEST_NEEDS += $(PROGRAMS_ARCHIVE)

PROJECT_FILES = $(sort $(shell find .ci constraints docs firmware rtl scripts sw tb \
                  ! -type d ! -path '*/__pycache__/*') $(wildcard .clang-* .gitignore) \
                  LICENSE Makefile README.md VERSION pyproject.toml requirements.txt)
TAR := tar --sort=name --owner=0 --group=0 --numeric-owner --auto-compress --create --file

# $(call copy_built,FILES,PREFIX). A program that is running is replaced, and not written over.
copy_built = cd $(BUILD) && cp -a --remove-destination --no-preserve=ownership --parents \
               $(patsubst $(BUILD)/%,%,$1) $2/lib/openhca

$(PROGRAMS_ARCHIVE): $(SHIPPED) $(RFDTS_LIBRARY) sw/rfdts/rfdts.h sw/rfdts/librfdts.pc.in \
                     $(LINUX_SOURCE)/dkms.conf README.md LICENSE $(wildcard docs/*.* docs/*/*)
	$(call say,PACK,$@)
	$(Q)rm -rf $(STAGE) && mkdir -p $(STAGE)/{bin,include,lib/{openhca,pkgconfig},share/doc/openhca,src}
	$(Q)$(call copy_built,$(SHIPPED),$(abspath $(STAGE)))
	$(Q)ln -s $(SHIPPED_PROGRAMS:%=../lib/openhca/bin/%) $(STAGE)/bin
	$(Q)cp sw/rfdts/rfdts.h $(STAGE)/include && cp $(RFDTS_LIBRARY) $(STAGE)/lib
	$(Q)sed 's/@VERSION@/$(VERSION)/; s/@LIBS@/$(strip $(RFDTS_LDLIBS) $(SANITIZE))/' \
	  sw/rfdts/librfdts.pc.in > $(STAGE)/lib/pkgconfig/librfdts.pc
	$(Q)cp -r README.md LICENSE docs $(STAGE)/share/doc/openhca && cp -r $(LINUX_SOURCE) $(STAGE)/src
	$(Q)$(TAR) $@ -C $(@D) $(notdir $(STAGE))

# The recipes take the place from their environment, so that any character may be in it.
install install-guest: export INSTALL_TO = $(DESTDIR)$(PREFIX)
INSTALL_FOLDER = "$$(realpath -m -- "$${INSTALL_TO/\#\~/$$HOME}")"

.PHONY: install install-guest dist
install: $(PROGRAMS_ARCHIVE)
	@printf '  %-9s %s\n' INSTALL $(INSTALL_FOLDER)
	$(Q)to=$(INSTALL_FOLDER) && mkdir -p "$$to" && \
	  tar -xf $< -C "$$to" --strip-components=1 --no-same-owner --no-overwrite-dir

install-guest: install $(GUEST_READY)
	$(Q)to=$(INSTALL_FOLDER) && $(call copy_built,$(SHIPPED_GUEST),"$$to")

dist: $(PROGRAMS_ARCHIVE)
	@printf '  %-9s %s\n' PACK $(SOURCES_ARCHIVE)
	$(Q)$(TAR) $(SOURCES_ARCHIVE) --transform='s,^,openhca-$(VERSION)/,S' $(PROJECT_FILES)
