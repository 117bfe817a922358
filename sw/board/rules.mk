# The on-chip host's program, and the PC's end of a board's serial port.
REMOTE_SOURCES := sw/board/remote.c sw/serial/serial_port.c
HOST_PROGRAM   := $(BUILD)/board/host/program.bin

$(HOST_PROGRAM): $(wildcard sw/board/host/*) $(CM_SOURCES) $(CM_HEADERS) $(DRIVER_SOURCES) \
                 $(DRIVER_HEADERS) sw/rfdts/rfdts.h sw/rfdts/wire.h
	$(call say,PROGRAM,$@)
	$(Q)$(RISCV)gcc $(FIRMWARE_TARGET) --picolibc-buildtype=release -std=c11 -Os -Wall -Wextra -Werror \
	  -I. $(DRIVER_CFLAGS) -T $(filter %.ld,$^) -o $(@:.bin=.elf) $(filter %.c %.S,$^)
	$(Q)$(RISCV)objcopy -O binary $(@:.bin=.elf) $@

# The image of a board with a host is its profile's, and then that program.
$(BUILD)/firmware/ecpix5/%.img: $(BUILD)/firmware/edge/%.img $(HOST_PROGRAM)
	$(call say,IMAGE,$@)
	$(Q)cp $< $@ && $(PYTHON) firmware/tools/seal_image.py $@ $(HOST_PROGRAM)

ALL += $(BUILD)/firmware/ecpix5/full.img
