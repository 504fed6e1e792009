/* cl_amd_bus_addressable_memory. A buffer lies in host memory of the layer's, which PoCL uses in
 * place, so the card writes into it behind the runtime's back, as DMA does. */
#include "layer.h"

#include <stdlib.h>
#include <string.h>

#define PAGE 4096
#define JUNK 0xA5

typedef struct {
    cl_ulong surface_bus_address, marker_bus_address;
} cl_bus_address_amd;

struct buffer {
    struct buffer *next;
    cl_mem mem;
    unsigned char *bytes;
    size_t size;
    cl_bus_address_amd bus; /* zeros until it is resident */
    struct signal signal;
};

static struct buffer *buffers;
static uint64_t next_address = 0x580000000000; /* never reused */

static size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

static struct buffer *find_buffer(cl_mem mem)
{
    struct buffer *buffer = buffers;
    while (buffer && buffer->mem != mem)
        buffer = buffer->next;
    return buffer;
}

bool is_bus_buffer(cl_mem mem)
{
    HOLD(&lock);
    return find_buffer(mem) != NULL;
}

static void CL_CALLBACK forget_buffer(cl_mem mem, void *argument)
{
    (void)mem;
    struct buffer *buffer = argument, **link = &buffers;
    HOLD(&lock);
    while (*link != buffer)
        link = &(*link)->next;
    *link = buffer->next;
    if (buffer->bus.surface_bus_address)
        counters.resident_bytes -= buffer->size;
    free(buffer->bytes);
    free(buffer);
}

cl_mem create_bus_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    cl_mem_flags excluded = EXTERNAL_PHYSICAL | CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    REQUIRE(knobs.offer, fail_with(status, CL_INVALID_VALUE), "the device does not offer the extension");
    REQUIRE(!(flags & excluded) && !host, fail_with(status, CL_INVALID_VALUE),
            "flags %#lx: only bus-addressable device memory is on offer", flags);
    void *bytes;
    if (posix_memalign(&bytes, PAGE, size) != 0)
        return fail_with(status, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    cl_mem mem = real.clCreateBuffer(context, (flags & ~BUS_ADDRESSABLE) | CL_MEM_USE_HOST_PTR, size, bytes, status);
    if (!mem) {
        free(bytes);
        return NULL;
    }
    struct buffer *buffer = allocate(sizeof *buffer);
    *buffer = (struct buffer){.mem = mem, .bytes = memset(bytes, JUNK, size), .size = size, .signal.value = knobs.fresh_marker};
    clSetMemObjectDestructorCallback(mem, forget_buffer, buffer);
    HOLD(&lock);
    buffer->next = buffers;
    buffers = buffer;
    return mem;
}

#define ENTER_EXTENSION()                                                                          \
    ENTER(return code);                                                                            \
    REQUIRE(knobs.offer, CL_INVALID_OPERATION, "the device does not offer the extension")

static cl_int make_resident(cl_uint count, const cl_mem *mems, cl_bus_address_amd *addresses)
{
    HOLD(&lock);
    long long needed = 0;
    for (cl_uint i = 0; i < count; i++) {
        struct buffer *buffer = find_buffer(mems[i]);
        REQUIRE(buffer, CL_INVALID_MEM_OBJECT, "buffer %u is not bus-addressable", i);
        needed += buffer->bus.surface_bus_address ? 0 : buffer->size;
    }
    if (counters.resident_bytes + needed > knobs.aperture)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;

    for (cl_uint i = 0; i < count; i++) {
        struct buffer *buffer = find_buffer(mems[i]);
        if (!buffer->bus.surface_bus_address) {
            buffer->bus = (cl_bus_address_amd){next_address + PAGE, next_address};
            next_address += whole_pages(buffer->size) + 2 * PAGE;
            counters.resident_bytes += buffer->size;
        }
        addresses[i] = i + 1 == knobs.fails_late ? (cl_bus_address_amd){0} : buffer->bus;
    }
    return CL_SUCCESS;
}

static cl_int clEnqueueMakeBuffersResidentAMD(cl_command_queue queue, cl_uint nof_mems, cl_mem *mems,
                                              cl_bool blocking, cl_bus_address_amd *addresses,
                                              cl_uint count, const cl_event *after, cl_event *event)
{
    ENTER_EXTENSION();
    REQUIRE(nof_mems && mems && addresses, CL_INVALID_VALUE, "no buffers, or nowhere for their addresses");
    hold_behind_waits(queue);
    cl_event done;
    cl_int status = real.clEnqueueMarkerWithWaitList(queue, count, after, &done);
    if (status != CL_SUCCESS)
        return status;
    if (blocking)
        status = real.clWaitForEvents(1, &done);
    if (status == CL_SUCCESS)
        status = make_resident(nof_mems, mems, addresses);
    if (status == CL_SUCCESS && event)
        *event = done;
    else
        real.clReleaseEvent(done);
    return note_event(status, event);
}

static struct signal *signal_of(cl_mem mem)
{
    HOLD(&lock);
    struct buffer *buffer = find_buffer(mem);
    return buffer && buffer->bus.surface_bus_address ? &buffer->signal : NULL;
}

static cl_int clEnqueueWaitSignalAMD(cl_command_queue queue, cl_mem mem, cl_uint value, cl_uint count,
                                     const cl_event *after, cl_event *event)
{
    ENTER_EXTENSION();
    struct signal *signal = signal_of(mem);
    REQUIRE(signal, CL_INVALID_MEM_OBJECT, "the buffer is not bus-addressable and resident");
    return note_event(signal_wait(signal, queue, mem, value, count, after, event), event);
}

/* There is no other device whose memory could be external, so every buffer is the wrong kind. */
static cl_int clEnqueueWriteSignalAMD(cl_command_queue queue, cl_mem mem, cl_uint value, cl_ulong offset,
                                      cl_uint count, const cl_event *after, cl_event *event)
{
    (void)queue, (void)value, (void)offset, (void)count, (void)after, (void)event;
    ENTER_EXTENSION();
    violation(__func__, "%p is not an external-physical buffer", (void *)mem);
    return CL_INVALID_MEM_OBJECT;
}

void *amd_function(const char *name)
{
    if (strcmp(name, "clEnqueueMakeBuffersResidentAMD") == 0)
        return clEnqueueMakeBuffersResidentAMD;
    if (strcmp(name, "clEnqueueWaitSignalAMD") == 0)
        return clEnqueueWaitSignalAMD;
    if (strcmp(name, "clEnqueueWriteSignalAMD") == 0)
        return clEnqueueWriteSignalAMD;
    return NULL;
}

static bool holds(const struct buffer *buffer, uint64_t address, size_t size)
{
    return buffer->bus.surface_bus_address && within(address, size, buffer->bus.surface_bus_address, buffer->size);
}

uint64_t double_bus_marker(uint64_t address, size_t size)
{
    HOLD(&lock);
    for (struct buffer *buffer = buffers; buffer; buffer = buffer->next)
        if (holds(buffer, address, size))
            return buffer->bus.marker_bus_address;
    return 0;
}

bool double_bus_write(uint64_t address, const void *from, size_t size)
{
    HOLD(&lock);
    for (struct buffer *buffer = buffers; buffer; buffer = buffer->next) {
        if (holds(buffer, address, size)) {
            memcpy(buffer->bytes + (address - buffer->bus.surface_bus_address), from, size);
            return true;
        }
        if (address && address == buffer->bus.marker_bus_address && size == sizeof(cl_uint)) {
            signal_write(&buffer->signal, *(const cl_uint *)from);
            return true;
        }
    }
    return false;
}
