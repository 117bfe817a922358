IPOIB := $(BUILD)/bin/hca-ipoib
ALL   += $(IPOIB)

$(IPOIB): $(call host_objects,$(wildcard sw/ipoib/*.c) sw/subnet/sa.c $(CM_PROTOCOL_SOURCES)) \
          $(LINK_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ -libumad -lmnl
