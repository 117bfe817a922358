# Firmware and the boot ROM's logic, built natively under ASan and UBSan for `small`; the
# boot flow on whole adapters; and `hca fw`, SKU files and GDB as their users meet them.
NATIVE         := $(BUILD)/native
NATIVE_FLAGS   := -O1 -g $(ASAN_UBSAN) -fexceptions \
                  -MMD -MP -I. $(filter-out -std=%,$(FIRMWARE_CFLAGS)) -I$(GEN)/small
NATIVE_LEFT_OUT := $(patsubst %,firmware/%.c,header hw hw_boot main startup)
NATIVE_SOURCES := $(filter-out $(NATIVE_LEFT_OUT),$(wildcard firmware/*.c)) firmware/rom/boot.c \
                  $(wildcard tb/firmware/native_*.cpp) \
                  tb/models/nor_flash.cpp tb/models/firmware_image.cpp
NATIVE_SKU     := $(NATIVE)/sku.h

$(NATIVE_SKU): $(GEN)/small/profile.h firmware/sku/full.ini tb/firmware/native.ini \
               firmware/tools/sku_header.py
	$(call say,SKU,$@)
	$(Q)$(PYTHON) firmware/tools/sku_header.py $(wordlist 1,3,$^) > $@

$(NATIVE)/%.c.o: %.c | $(NATIVE_SKU) $(REGS_H)
	$(call say,CC,$< (native))
	$(Q)ccache $(CC) -std=c11 $(NATIVE_FLAGS) -I$(NATIVE) -c -o $@ $<

$(NATIVE)/%.cpp.o: %.cpp | $(NATIVE_SKU) $(REGS_H)
	$(call say,CXX,$< (native))
	$(Q)ccache $(CXX) -std=c++17 $(NATIVE_FLAGS) -Wno-missing-field-initializers \
	  $(if $(filter %_test.cpp,$<),-O0) -I$(NATIVE) \
	  -c -o $@ $<

-include $(wildcard $(NATIVE_SOURCES:%=$(NATIVE)/%.d))

$(NATIVE)/firmware_test: $(NATIVE_SOURCES:%=$(NATIVE)/%.o)
	$(call say,LINK,$@)
	$(Q)$(CXX) $(ASAN_UBSAN) -o $@ $^ -lgtest -lgtest_main -pthread -lz

$(BUILD)/lint/tb/firmware/%.tidy: TIDY_MODEL = -Ifirmware -Wno-missing-field-initializers

TESTS      += $(NATIVE)/firmware_test
PYTESTS    += $(wildcard tb/firmware/test_*.py)
TEST_NEEDS += $(LITE_IMAGES)

$(call system_test,boot,tb/firmware/boot_test.cpp,small)
$(BUILD)/system/small/boot: | $(call firmware_image,small,lite)
