IPOIB := $(BUILD)/bin/hca-ipoib
ALL   += $(IPOIB)

$(IPOIB): $(call host_objects,$(wildcard sw/ipoib/*.c) sw/subnet/sa.c \
            $(filter-out %/cm_port.c,$(CM_SOURCES))) $(LINK_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) -o $@ $^ -libumad -lmnl
