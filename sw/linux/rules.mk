# The kernel module. Its sources are first gathered in one folder, which is all that DKMS needs.
LINUX_SOURCE := $(BUILD)/linux/openhca-$(VERSION)
LINUX_OWN    := sw/linux/Kbuild $(wildcard sw/linux/*.[ch] sw/linux/compat/*.h)
LINUX_CORE   := $(DRIVER_SOURCES) $(DRIVER_HEADERS) firmware/image.h firmware/replies.h

# $(call gather_linux,FOLDER)
define gather_linux
$(Q)mkdir -p $1/core $1/compat
$(Q)cp -p $(filter-out sw/linux/compat/%,$(LINUX_OWN)) VERSION LICENSE $1
$(Q)cp -p $(filter sw/linux/compat/%,$(LINUX_OWN)) $1/compat
$(Q)cp -p $(LINUX_CORE) $1/core
endef

$(LINUX_SOURCE)/dkms.conf: sw/linux/dkms.conf.in $(LINUX_OWN) $(LINUX_CORE) VERSION
	$(call say,GATHER,$(@D))
	$(Q)rm -r $(@D)
	$(call gather_linux,$(@D))
	$(Q)sed 's/@VERSION@/$(VERSION)/' $< > $@

.PHONY: linux-source
linux-source: $(LINUX_SOURCE)/dkms.conf

# For the guest's kernel. kbuild must see none of this Makefile's variables.
GUEST_MODULE := $(BUILD)/guest/module/openhca.ko

$(GUEST_MODULE): $(LINUX_OWN) $(LINUX_CORE) VERSION $(BUILD)/guest/vmlinux
	$(call say,KBUILD,$@)
	$(call gather_linux,$(@D))
	$(Q)env -u MAKEFLAGS -u MAKELEVEL make -s -j$$(nproc) -C $(BUILD)/guest/headers \
	  M=$(abspath $(@D)) W=1 KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= modules
	@touch $@

# clang-tidy sees the module as kbuild does, with the guest's kernel headers as the system's.
KERNEL_COMMON   = $(wildcard $(BUILD)/guest/root/usr/src/linux-headers-*-common)
KERNEL_INCLUDES = $(foreach folder,arch/x86/include include,$(KERNEL_COMMON)/$(folder) \
                    $(KERNEL_COMMON)/$(folder)/uapi $(BUILD)/guest/headers/$(folder) \
                    $(BUILD)/guest/headers/$(folder)/generated $(BUILD)/guest/headers/$(folder)/generated/uapi)
LINUX_TIDY := $(patsubst %,$(BUILD)/lint/%.tidy,$(wildcard sw/linux/*.c))

$(LINUX_TIDY): | $(BUILD)/guest/vmlinux
$(LINUX_TIDY): TIDY_LANGUAGE = -std=gnu11
$(LINUX_TIDY): TIDY_FLAGS = -nostdinc $(addprefix -isystem ,$(KERNEL_INCLUDES)) \
  -include linux/kconfig.h -include linux/compiler_types.h -O2 -fshort-wchar \
  -D__KERNEL__ -DMODULE -DCC_USING_FENTRY -DKBUILD_MODNAME='"openhca"' -DOPENHCA_VERSION='""' \
  -Isw/linux/compat -Isw/driver -Ifirmware
