# The connection manager, for whoever links it. cm_port.c needs the driver core and DRIVER_CFLAGS.
CM_SOURCES := $(sort $(wildcard sw/cm/*.c))
CM_PROTOCOL_SOURCES := $(filter-out %/cm_port.c,$(CM_SOURCES))
CM_HEADERS := $(wildcard sw/cm/*.h)
