# One InfiniBand port, of which the tests join two.
$(call unit_test,ib,ib_dut,tb/unit/ib_link_test.cpp tb/unit/ib_phy_test.cpp \
  tb/models/ib_cable.cpp tb/models/pcap_file.cpp,card,tb/unit/ib_dut.sv)

# Another author's 8b/10b code: {disparity, code} for each control flag, disparity and byte.
$(GEN)/ib_code_groups.inc: tb/unit/ib.mk | $(call tools,test)
	@mkdir -p $(@D)
	$(Q)$(PYTHON) -c 'from encdec8b10b import EncDec8B10B as code; \
	  print(*("{%d, %d}," % code.enc_8b10b(i & 255, i >> 8 & 1, i >> 9) for i in range(1024)))' > $@
$(BUILD)/unit/card/ib $(BUILD)/lint/tb/unit/ib_phy_test.cpp.tidy: $(GEN)/ib_code_groups.inc

# No top holds the physical layer, so `make lint` takes it by itself.
ifndef TOP
lint-rtl: $(BUILD)/lint/lanes.ok
endif
$(BUILD)/lint/lanes.ok: rtl/top/profiles/lint.vlt $(LANES_RTL)
	$(call say,LINT,ib_lanes)
	$(Q)$(VERILATOR) --lint-only -Wall -Wno-UNUSEDPARAM --assert --top-module ib_lanes $^
	@touch $@
