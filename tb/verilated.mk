# Compiles a model in its folder, in place of the makefile MODEL.mk that Verilator wrote there.
#
# Reading the headers takes longer than compiling most of Verilator's files, so only the large ones
# are compiled alone.
include $(MODEL)_classes.mk

SLOW  := $(addsuffix .cpp,$(VM_CLASSES_SLOW) $(VM_SUPPORT_SLOW))
FAST  := $(addsuffix .cpp,$(VM_CLASSES_FAST) $(VM_SUPPORT_FAST))
LARGE := $(shell find $(FAST) -size +400k)

override VM_PARALLEL_BUILDS := 1
override VM_CLASSES_FAST    := $(basename $(LARGE))
override VM_SUPPORT_FAST    := $(MODEL)_small
override VM_CLASSES_SLOW    := $(MODEL)_slow
override VM_SUPPORT_SLOW    :=
override VM_GLOBAL_FAST     := $(VM_GLOBAL_FAST)
OBJCACHE := ccache

# Later Verilators precompile a header, which cannot follow the ones that the benches force in.
override VK_PCH_I_FAST :=
override VK_PCH_I_SLOW :=

include $(MODEL).mk

$(MODEL)_slow.cpp: $(SLOW)
$(MODEL)_small.cpp: $(filter-out $(LARGE),$(FAST))
$(MODEL)_slow.cpp $(MODEL)_small.cpp: $(MODEL).mk
	printf '#include "%s"\n' $(filter %.cpp,$^) > $@

# Tests spend their time in the model and the bench, and GoogleTest's macros are slow to optimize.
%_test.o: override OPT_FAST := -O0
