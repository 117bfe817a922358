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
