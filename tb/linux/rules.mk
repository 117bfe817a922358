# Tests of the kernel driver, in hca-sim's guest.
LINUX_TEST_NEEDS := $(GUEST_READY) $(BUILD)/linux/isolation $(LINUX_SOURCE)/dkms.conf \
                    $(LITE_IMAGES)
PYTESTS    += $(wildcard tb/linux/test_*.py)
TEST_NEEDS += $(LINUX_TEST_NEEDS)

.PHONY: linux-test-files
linux-test-files: $(LINUX_TEST_NEEDS)

$(BUILD)/linux/isolation: $(call host_objects,tb/linux/isolation.c $(wildcard sw/uverbs/*.c) \
                            sw/link/device_list.c) $(DRIVER_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^
