# Firmware images, $(BUILD)/firmware/PROFILE/SKU.img, and each profile's boot ROM.
RISCV ?= riscv64-unknown-elf-
SKU   ?= full
SKUS  := $(basename $(notdir $(wildcard firmware/sku/*.ini)))

ifeq ($(filter $(SKU),$(SKUS)),)
$(error no SKU '$(SKU)': firmware/sku holds $(SKUS))
endif

FIRMWARE_SOURCES := $(sort $(wildcard firmware/*.c firmware/*.S))
ROM_SHARED       := $(patsubst %,firmware/%.c,flash hw hw_boot image log service slot update)
ROM_SOURCES      := $(sort $(wildcard firmware/rom/*.c firmware/rom/*.S)) $(ROM_SHARED)
FIRMWARE_NEEDS   := $(wildcard firmware/*.h firmware/*.inc firmware/*.ld) firmware/rules.mk \
                    firmware/tools/footprint.py $(REGS_H)
FIRMWARE_VERSION := $(shell printf '0x%02x%02x%02x' $(subst ., ,$(VERSION)))
FIRMWARE_CFLAGS  := -std=c11 -Wall -Wextra -Werror -Ifirmware -I$(GEN) \
                    -DFIRMWARE_VERSION=$(FIRMWARE_VERSION)
# Without jump tables, footprint.py can take every computed jump for a call.
FIRMWARE_TARGET  := -misa-spec=2.2 -march=rv32im -mabi=ilp32 -g -flto -fno-jump-tables \
                    -nostartfiles --specs=picolibc.specs -ffile-prefix-map=$(CURDIR)=. \
                    -Wl,--no-warn-rwx-segments

# $(call firmware_image,PROFILE[,SKU])
firmware_image = $(BUILD)/firmware/$1/$(or $2,full).img
LITE_IMAGES   := $(foreach p,$(PCIE_PROFILES),$(call firmware_image,$p,lite))
ALL += $(foreach p,$(PROFILES),$(call firmware_image,$p)) $(LITE_IMAGES)

.PHONY: firmware
firmware: $(call firmware_image,$(PROFILE),$(SKU))

# $(call link_firmware,OPTIONS)
define link_firmware
	$(call say,FIRMWARE,$@)
	$(Q)$(RISCV)gcc $(FIRMWARE_TARGET) $(FIRMWARE_CFLAGS) $1 -o $@ $(filter %.c %.S,$^)
	$(Q)$(PYTHON) firmware/tools/footprint.py $(RISCV)objdump $@
endef

define sku_rule
$(GEN)/%/sku/$1/sku.h: $(GEN)/%/profile.h firmware/sku/full.ini firmware/sku/$1.ini \
                       firmware/tools/sku_header.py
	$$(call say,SKU,$$@)
	$(Q)$(PYTHON) firmware/tools/sku_header.py $$(wordlist 1,3,$$+) > $$@
endef
$(foreach s,$(SKUS),$(eval $(call sku_rule,$s)))

# $(call firmware_speed,PROFILE): commands are a quarter faster with -O2, where there is RAM for it.
firmware_speed = $(if $(filter card,$1),-O2,-Os)

define firmware_rules
$(BUILD)/firmware/$1/%.elf: $(FIRMWARE_SOURCES) $(FIRMWARE_NEEDS) VERSION $(GEN)/$1/sku/%/sku.h
	$$(call link_firmware,$(call firmware_speed,$1) --picolibc-buildtype=release \
	  -I$(GEN)/$1 -I$(GEN)/$1/sku/$$* -T firmware/link.ld)

$(BUILD)/rom/$1/rom.elf: $(ROM_SOURCES) $(wildcard firmware/rom/*.h) firmware/rom/link.ld \
                         $(FIRMWARE_NEEDS) $(GEN)/$1/profile.h
	$$(call link_firmware,-Os --picolibc-buildtype=release -I$(GEN)/$1 -T firmware/rom/link.ld)
endef
$(foreach p,$(PROFILES),$(eval $(call firmware_rules,$p)))

$(BUILD)/firmware/%.img: $(BUILD)/firmware/%.elf firmware/tools/seal_image.py
	$(call say,IMAGE,$@)
	$(Q)$(RISCV)objcopy -O binary $< $@
	$(Q)$(PYTHON) firmware/tools/seal_image.py $@

# The module keeps its time stamp unless it changes, so that no model is rebuilt for nothing.
$(GEN)/%/boot_rom.sv: $(BUILD)/rom/%/rom.bin ;
$(BUILD)/rom/%/rom.bin: $(BUILD)/rom/%/rom.elf firmware/tools/rom_module.py
	$(Q)$(RISCV)objcopy -O binary $< $@
	$(Q)$(PYTHON) firmware/tools/rom_module.py $@ > $(@D)/boot_rom.sv
	$(Q)cmp -s $(@D)/boot_rom.sv $(GEN)/$*/boot_rom.sv || cp $(@D)/boot_rom.sv $(GEN)/$*
