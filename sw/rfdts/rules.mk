# RFDTS: the library, and the command. Both need only libibverbs and librdmacm.
RFDTS_SOURCES := $(wildcard sw/rfdts/*.c)
RFDTS_LIBRARY := $(BUILD)/lib/librfdts.a
RFDTS_LDLIBS  := -lrdmacm -libverbs -pthread
RFDTS         := $(BUILD)/bin/rfdts
ALL           += $(RFDTS) $(BUILD)/bin/rfdts-example

$(RFDTS_LIBRARY): $(call host_objects,$(RFDTS_SOURCES))
	$(call say,AR,$@)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(call host_objects,sw/examples/rfdts_stream.c) $(BUILD)/lint/sw/examples/rfdts_stream.c.tidy: \
  HOST_CPPFLAGS += -Isw/rfdts

$(RFDTS): $(call host_objects,$(wildcard sw/rfdts/command/*.c)) $(RFDTS_LIBRARY)
$(BUILD)/bin/rfdts-example: $(call host_objects,sw/examples/rfdts_stream.c) $(RFDTS_LIBRARY)
$(RFDTS) $(BUILD)/bin/rfdts-example:
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ $(RFDTS_LDLIBS) -lm
