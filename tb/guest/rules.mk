# Debian's kernel as a guest in QEMU. An image is a rule like this, with initramfs.py's options:
#
#   $(GUEST)/NAME.cpio: $(GUEST_TOOLS)
#   	$(call initramfs,--modules ... --programs ...)
GUEST       := $(BUILD)/guest
GUEST_TOOLS := $(GUEST)/vmlinux tb/guest/initramfs.py tb/guest/init

$(GUEST)/vmlinux: tb/guest/kernel.py | $(call tools,test)
	$(call say,APT,Debian kernel for the guest)
	$(Q)$(PYTHON) -m tb.guest.kernel $(GUEST)

define initramfs
$(call say,CPIO,$@)
$(Q)$(PYTHON) -m tb.guest.initramfs $(GUEST) $@ $1
endef

# For `hca-sim --guest`, which makes $(GUEST_READY) by itself.
GUEST_READY    := $(GUEST)/ready
GUEST_PROGRAMS := $(BUILD)/lib/hca-guest-launcher $(BUILD)/lib/hca-guest-agent
ALL            += $(GUEST_PROGRAMS)

$(GUEST_READY): $(GUEST)/shared-root.cpio $(GUEST_MODULE) $(GUEST_PROGRAMS) $(UVERBS_LIBRARY) \
                $(GUEST)/bin/hca-boot $(GUEST)/bin/hca-up
	@touch $@

$(GUEST)/shared-root.cpio: $(GUEST_TOOLS) tb/guest/shared-root-init
	$(call initramfs,--init tb/guest/shared-root-init --modules 9p 9pnet_virtio overlay)

$(GUEST)/bin/%: tb/guest/%
	$(Q)install -D $< $@

$(GUEST_PROGRAMS): $(BUILD)/lib/hca-guest-%: $(call host_objects,tb/guest/%.cpp tb/guest/channel.cpp)
	$(call say,LINK,$@)
	$(Q)$(CXX) -o $@ $^ -pthread
