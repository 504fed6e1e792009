# make OUT=dir         every double; needs the OpenCL headers and loader
# make OUT=dir card    the ADQ and gdrcopy doubles, for use beside a real CUDA driver
# make OUT=dir cuda    the CUDA driver double
# make OUT=dir opencl  the OpenCL layer
# make OUT=dir windows the ADQ double as ADQAPI.dll; needs MinGW, and is not part of the default

OUT ?= ../../target/doubles
CFLAGS ?= -O2 -g
WINDOWS_CC ?= x86_64-w64-mingw32-gcc
COMMON_FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -Icommon

# Every double exports the same control functions, so each binds its own. None is ever unloaded:
# its threads and callbacks may outlive the product's dlclose.
BUILD = mkdir -p $(@D) && $(CC) $(COMMON_FLAGS) $(CPPFLAGS) $(CFLAGS) \
	-shared -fPIC -pthread -fvisibility=hidden -Wl,-Bsymbolic,-z,nodelete,-z,defs,-soname,$(@F) \
	$(LDFLAGS) -o $@ $(filter %.c,$^) -ldl

CONTROL = common/control.c common/system_linux.c $(wildcard common/*.h) Makefile
ADQ_FILES = $(wildcard adq/*.[ch] adq/*/*.[ch] adq/*/*/*.[ch])
ADQ = $(CONTROL) common/driver.c $(filter-out adq/link_absent.c,$(ADQ_FILES))
ADQ_WINDOWS = $(CONTROL:system_linux.c=system_windows.c) $(filter-out adq/link.c adq/adq7/peer_calls.c,$(ADQ_FILES))
GDR = $(CONTROL) common/driver.c gdr/gdr.c

.PHONY: all card cuda opencl windows
all: card cuda opencl
card: $(addprefix $(OUT)/,libadq.so libadq_old.so libgdrapi.so libgdrapi_nvidia.so libdisk.so)
cuda: $(OUT)/libcuda.so.1
opencl: $(OUT)/libOpenCL_amd.so
windows: $(OUT)/ADQAPI.dll

$(OUT)/libadq.so: $(ADQ)
	$(BUILD) -Iadq

$(OUT)/libadq_old.so: $(filter-out adq/adq7/peer_calls.c adq/adq3/%,$(ADQ))
	$(BUILD) -Iadq

$(OUT)/ADQAPI.dll: $(ADQ_WINDOWS)
	mkdir -p $(@D) && $(WINDOWS_CC) $(COMMON_FLAGS) -Iadq $(CFLAGS) -shared -static -pthread -o $@ $(filter %.c,$^)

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
