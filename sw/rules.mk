# What runs on the host: the driver core, the verbs library, the hca command, hca-ipoib and RFDTS.
include sw/driver/rules.mk sw/cm/rules.mk sw/board/rules.mk

HOST_OBJ      := $(BUILD)/host
HOST_CPPFLAGS := -I. -I$(GEN) -Isw/driver -D_GNU_SOURCE -DHCA_VERSION='"$(VERSION)"'
HOST_FLAGS    := -O2 -g1 -fPIC -fno-semantic-interposition -Wall -Wextra -Werror -MMD -MP

# Of `make test-sanitized`.
override CC  += $(SANITIZE)
override CXX += $(SANITIZE)

# $(call host_objects,SOURCES)
host_objects = $(patsubst %,$(HOST_OBJ)/%.o,$1)

$(HOST_OBJ)/%.c.o: %.c VERSION | $(REGS_H)
	$(call say,CC,$<)
	$(Q)ccache $(CC) -std=c11 $(HOST_CPPFLAGS) $(HOST_FLAGS) -c -o $@ $<

-include $(wildcard $(HOST_OBJ)/*/*.d $(HOST_OBJ)/*/*/*.d)

DRIVER_OBJECTS := $(call host_objects,$(DRIVER_SOURCES))
LINK_OBJECTS   := $(call host_objects,$(wildcard sw/link/*.c)) $(DRIVER_OBJECTS)
VERBS_LIBRARY  := $(BUILD)/lib/libhca-verbs.so
UVERBS_LIBRARY := $(BUILD)/lib/libhca-uverbs.so
CM_OBJECTS     := $(call host_objects,$(CM_SOURCES))
CM_AGENT       := $(BUILD)/lib/hca-cm

ALL += $(CM_AGENT) $(VERBS_LIBRARY) $(UVERBS_LIBRARY) $(BUILD)/bin/hca

$(VERBS_LIBRARY): $(call host_objects,$(wildcard sw/verbs/*.c sw/rdmacm/*.c sw/umad/*.c) \
                    sw/cm/cm_mad.c) $(LINK_OBJECTS)
# The same verbs over the kernel driver, beside Debian's own librdmacm and libibumad.
$(UVERBS_LIBRARY): $(call host_objects,$(filter-out %/clock.c,$(wildcard sw/verbs/*.c)) \
                     $(wildcard sw/uverbs/*.c) sw/link/device_list.c) $(DRIVER_OBJECTS)
$(VERBS_LIBRARY) $(UVERBS_LIBRARY): sw/verbs/exports.map
	$(call say,LINK,$@)
	$(Q)$(CC) -shared -Wl,-z,defs,--version-script=sw/verbs/exports.map -o $@ $(filter %.o,$^) \
	  -pthread -ldl

$(CM_AGENT): $(call host_objects,$(wildcard sw/cm-agent/*.c) sw/subnet/sa.c) $(CM_OBJECTS) \
             $(LINK_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^

$(BUILD)/bin/hca: $(call host_objects,$(wildcard sw/hca/*.c) $(REMOTE_SOURCES) firmware/image.c) \
                  $(LINK_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ -ljansson -lz

include sw/ipoib/rules.mk sw/rfdts/rules.mk sw/linux/rules.mk

ALL += $(BUILD)/bin/hca-window $(BUILD)/bin/rdma-write-example

$(BUILD)/bin/hca-window: $(call host_objects,sw/examples/window.c)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ -lrdmacm -libverbs

$(BUILD)/bin/rdma-write-example: $(call host_objects,sw/examples/rdma_write.c)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ -libverbs
