# The boards, simulated from their pins: $(BUILD)/bin/hca-sim-BOARD, and for each a flash without a
# bitstream, $(BUILD)/board/BOARD/flash.bin.
board_simulation_sources = $(call board_sources,$1) $(GEN)/$($1.profile)/boot_rom.sv \
                           tb/board/board_harness.sv
BOARD_SIM_OBJECTS := $(call host_objects,tb/board/main.cpp tb/board/serial_port.cpp \
  $(patsubst %,tb/models/%.cpp,ethernet_switch fabric faults nor_flash pcap_file rgmii_phy \
    roce_frame wire_socket))

# $(call board_simulator,NAME,SOURCES[,VERILATOR OPTIONS])
define board_simulator
$(BUILD)/board/$1/Vboard.mk: $2 tb/board/rules.mk
	$$(call say,VERILATE,$1)
	$(Q)$(VERILATOR) --cc --exe --assert -O3 --x-initial unique --x-assign fast --prefix Vboard $3 \
	  --top-module board_harness --output-split 200000 --output-split-cfuncs 2000 --Mdir $$(@D) \
	  -o ../../bin/hca-sim-$1 -CFLAGS '-std=c++17 -I$(CURDIR)' \
	  -LDFLAGS '$(abspath $(BOARD_SIM_OBJECTS)) -lpcap -lz $(SANITIZE)' \
	  $$(filter-out %.mk,$$^) $(abspath tb/board/circuit.cpp)
	@touch $$@

# Verilator's makefile does not relink for a changed object of ours.
$(BUILD)/bin/hca-sim-$1: $(BUILD)/board/$1/Vboard.mk $(BOARD_SIM_OBJECTS) tb/board/circuit.cpp
	$$(call say,MODEL,$$@)
	$(Q)+rm -f $$@; $(MAKE) -s $(call in_model,$$(<D),Vboard) OPT_FAST=-O1 \
	  > $$(<D)/make.log 2>&1 || { cat $$(<D)/make.log; exit 1; }
endef

define board_simulation_rules
$(call board_simulator,$1,$(call board_simulation_sources,$1))

$(BUILD)/board/$1/flash.bin: $(call board_image,$1) firmware/tools/flash_image.py
	$$(call say,IMAGE,$$@)
	$(Q)$(PYTHON) firmware/tools/flash_image.py $$< $$@
endef
$(foreach b,$(BOARDS),$(eval $(call board_simulation_rules,$b)))

# $(call board_simulation_files,BOARD)
board_simulation_files = $(BUILD)/bin/hca-sim-$1 $(BUILD)/board/$1/flash.bin

.PHONY: board-sim
board-sim: $(call board_simulation_files,$(BOARD))

PYTESTS    += $(wildcard tb/board/test_*.py)
TEST_NEEDS += $(foreach b,$(BOARDS),$(call board_simulation_files,$b))

$(eval $(call tidy_with_model,tb/board/circuit.cpp,$(BUILD)/board/ecpix5/Vboard.mk))

# A flash whose image carries a small program for the on-chip host.
RESPONDER  := $(BUILD)/board/responder
TEST_NEEDS += $(RESPONDER)/flash.bin

$(RESPONDER)/program.bin: tb/board/responder.ld tb/board/responder_start.S tb/board/responder.c \
                          $(DRIVER_SOURCES) $(DRIVER_HEADERS)
	$(call say,PROGRAM,$@)
	$(Q)$(RISCV)gcc $(FIRMWARE_TARGET) -std=c11 -Os -Wall -Wextra -Werror $(DRIVER_CFLAGS) -T $< \
	  -o $(@:.bin=.elf) $(filter %.c %.S,$^)
	$(Q)$(RISCV)objcopy -O binary $(@:.bin=.elf) $@

$(RESPONDER)/flash.bin: $(call firmware_image,edge) $(RESPONDER)/program.bin \
                        firmware/tools/seal_image.py firmware/tools/flash_image.py
	$(call say,IMAGE,$@)
	$(Q)cp $< $(@D)/full.img && $(PYTHON) firmware/tools/seal_image.py $(@D)/full.img $(word 2,$^)
	$(Q)$(PYTHON) firmware/tools/flash_image.py $(@D)/full.img $@
