# make OUT=dir         every double; needs the OpenCL headers and loader
# make OUT=dir card    the ADQ and gdrcopy doubles, for use beside a real CUDA driver
# make OUT=dir cuda    the CUDA driver double
# make OUT=dir opencl  the OpenCL layer

OUT ?= ../../target/doubles
CFLAGS ?= -O2 -g

# Every double exports the same control functions, so each binds its own. None is ever unloaded:
# its threads and callbacks may outlive the product's dlclose.
BUILD = mkdir -p $(@D) && $(CC) -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -Icommon $(CPPFLAGS) $(CFLAGS) \
	-shared -fPIC -pthread -fvisibility=hidden -Wl,-Bsymbolic,-z,nodelete,-z,defs,-soname,$(@F) \
	$(LDFLAGS) -o $@ $(filter %.c,$^) -ldl

CONTROL = common/control.c common/system_linux.c $(wildcard common/*.h) Makefile
ADQ = $(CONTROL) common/driver.c $(wildcard adq/*.[ch] adq/*/*.[ch] adq/*/*/*.[ch])
GDR = $(CONTROL) common/driver.c gdr/gdr.c

.PHONY: all card cuda opencl
all: card cuda opencl
card: $(addprefix $(OUT)/,libadq.so libadq_old.so libgdrapi.so libgdrapi_nvidia.so libdisk.so)
cuda: $(OUT)/libcuda.so.1
opencl: $(OUT)/libOpenCL_amd.so

$(OUT)/libadq.so: $(ADQ)
	$(BUILD) -Iadq

$(OUT)/libadq_old.so: $(filter-out adq/adq7/peer_calls.c adq/adq3/%,$(ADQ))
	$(BUILD) -Iadq

$(OUT)/libgdrapi.so: $(GDR)
	$(BUILD) -DTELEDYNE_FORK

$(OUT)/libgdrapi_nvidia.so: $(GDR)
	$(BUILD)

$(OUT)/libcuda.so.1: $(CONTROL) $(wildcard cuda/*.[ch])
	$(BUILD)

$(OUT)/libOpenCL_amd.so: $(CONTROL) $(wildcard opencl/*.[ch])
	$(BUILD) -Wl,--no-as-needed -l:libOpenCL.so.1

$(OUT)/libdisk.so: disk.c Makefile
	$(BUILD)
