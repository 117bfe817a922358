# `make synth-sweep`: the config block of `card`, for each number of VFs in each storage, and the
# whole of `card` beside one with half the VFs and one with half the QPs.
SWEEP          := $(BUILD)/sweep
SWEEP_REPORT   := $(BUILD)/reports/vf-cost.md
SWEEP_STORAGES := 0 1 2 3
SWEEP_POINTS   := $(filter-out card+VfStorage.1+NumVfs.2048, \
                    $(foreach s,$(SWEEP_STORAGES), \
                      $(foreach n,8 64 256 2048,card+VfStorage.$s+NumVfs.$n)))
SWEEP_ADAPTERS := card card+NumVfs.1024 card+NumQps.8192
SWEEP_RTL      := $(filter rtl/common/% rtl/pcie/config_% %/pcie_deadline.sv,$(RTL_MODULES))

.PHONY: synth-sweep sweep-docs
synth-sweep: $(SWEEP_REPORT)
	@sed '/^## Which/,$$d' $<; echo 'Saved, with the map of tiers, as $<'

sweep-docs: $(SWEEP_REPORT)
	$(Q)cp $< $(<:.md=.svg) docs/

$(SWEEP)/%/gates.json: $(GEN)/variants/%.sv $(GEN)/regs_pkg.sv rtl/common/hca_pkg.sv \
                       rtl/common/host_pkg.sv rtl/pcie/config_pkg.sv $(SWEEP_RTL) \
                       scripts/sweep/area.ys | $(call tools,sweep) $(YOSYS_READY)
	$(call say,YOSYS,config_space ($*))
	$(Q){ echo 'read_slang -j 1 --top config_space $(filter %.sv,$^)'; \
	      sed 's|FOLDER|$(@D)|' scripts/sweep/area.ys; } > $(@D)/area.ys
	$(Q)$(YOSYS) -q -l $(@D)/yosys.log $(@D)/area.ys

$(SWEEP)/%/firmware.txt: firmware/config.c $(wildcard firmware/*.h) $(REGS_H) \
                         $(GEN)/%/sku/full/sku.h
	@mkdir -p $(@D)
	$(Q)$(RISCV)gcc $(FIRMWARE_TARGET) -O2 -fno-lto $(FIRMWARE_CFLAGS) -I$(GEN)/$* \
	  -I$(GEN)/$*/sku/full -c -o $(@D)/config.o $<
	$(Q)$(RISCV)size $(@D)/config.o > $@

$(SWEEP)/%/state.json: $(GEN)/%/profile.h $(call rtl_sources,card) scripts/sweep/state.ys \
                       | $(call tools,sweep) $(YOSYS_READY)
	$(call say,YOSYS,hca_pcie ($*))
	$(Q){ echo 'read_slang -j 1 --top hca_pcie $(call profile_file,$*)' \
	        '$(filter-out $(call profile_file,card),$(call rtl_sources,card))'; \
	      sed 's|FOLDER|$(@D)|' scripts/sweep/state.ys; } > $(@D)/state.ys
	$(Q)$(YOSYS) -q -l $(@D)/state.log $(@D)/state.ys

$(foreach p,$(filter-out card,$(SWEEP_ADAPTERS)),$(eval $(call firmware_rules,$p)))
$(SWEEP)/%/image.txt: $(BUILD)/firmware/%/full.elf
	@mkdir -p $(@D)
	$(Q)$(RISCV)size -A $< > $@

# Latency is what two tests record. It does not depend on the number of VFs or the datapath.
run_recording = $(call say,RUN,$<); $< --gtest_filter='$1' --gtest_output=json:$@ > $@.log \
                || { cat $@.log; exit 1; }

$(SWEEP)/tiers0.json: $(BUILD)/unit/small/pcie
	$(call run_recording,*InTheCyclesOfItsTier)

$(SWEEP)/tiers%.json: $(BUILD)/unit/small+VfStorage.%/pcie
	$(call run_recording,*InTheCyclesOfItsTier)

$(SWEEP)/firmware.json: $(BUILD)/system/card/config $(call simulation_files,card)
	$(call run_recording,*IdleOrBusy)

$(SWEEP_REPORT): $(SWEEP_POINTS:%=$(SWEEP)/%/gates.json) $(SWEEP_POINTS:%=$(SWEEP)/%/firmware.txt) \
                 $(SWEEP_STORAGES:%=$(SWEEP)/tiers%.json) $(SWEEP)/firmware.json \
                 $(foreach p,$(SWEEP_ADAPTERS),$(SWEEP)/$p/state.json $(SWEEP)/$p/image.txt) \
                 $(wildcard scripts/sweep/*.py) scripts/sweep/plot.gnuplot | $(call tools,sweep)
	$(call say,REPORT,$@)
	$(Q)$(PYTHON) -m scripts.sweep.report $(SWEEP) $(SWEEP_ADAPTERS) $(SWEEP_POINTS) > $@
	$(Q)gnuplot -e "data='$(SWEEP)/plot.txt'" scripts/sweep/plot.gnuplot > $(@:.md=.svg)
