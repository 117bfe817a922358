# The embedded core with its real firmware, under the real driver core.
MCU_TEST_SOURCES := $(wildcard tb/unit/mcu_*.cpp) \
                    $(addprefix tb/models/,firmware_image.cpp host_memory.cpp nor_flash.cpp tlp.cpp)
MCU_TEST_RTL     := tb/unit/mcu_harness.sv $(CPU_RTL)
MCU_TEST_LIBRARY := $(BUILD)/unit/mcu_native.a

$(BUILD)/unit/mcu_native/%.o: %.c $(DRIVER_HEADERS) $(wildcard firmware/*.h)
	$(call say,CC,$@)
	$(Q)$(filter-out $(SANITIZE),$(CC)) -std=c11 -O1 -g -ffreestanding -Wall -Wextra -Werror \
	  $(DRIVER_CFLAGS) -c -o $@ $<

# Verilator's makefile does not relink for a changed archive.
$(MCU_TEST_LIBRARY): $(patsubst %.c,$(BUILD)/unit/mcu_native/%.o,$(DRIVER_SOURCES) firmware/runs.c)
	$(call say,AR,$@)
	$(Q)rm -f $@ $(BUILD)/unit/*/mcu && $(AR) rcs $@ $^

MCU_TESTS := $(MCU_TEST_SOURCES) $(MCU_TEST_LIBRARY)
$(call unit_test,mcu,mcu_harness,$(MCU_TESTS),card,$(MCU_TEST_RTL))
$(call unit_test,mcu,mcu_harness,$(MCU_TESTS),small,$(MCU_TEST_RTL),LONG_TESTS)
$(foreach p,card small,$(eval $(BUILD)/unit/$p/mcu: $(call firmware_image,$p)))
$(foreach p,card small,$(eval $(BUILD)/unit/$p/mcu.obj/Vdut.mk: $(GEN)/$p/boot_rom.sv))
