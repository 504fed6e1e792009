/* Loading, the device's extensions, and the life of contexts, queues, buffers and events. */
#include "layer.h"

#include <dlfcn.h>
#include <string.h>

#define EXTENSION " cl_amd_bus_addressable_memory"

struct real real;
struct knobs knobs;
struct counters counters;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

const char environment_variable[] = "CL_DOUBLE";

const struct key keys[] = {
    KNOB(offer, 1),
    KNOB(aperture, 128 * MIB),
    KNOB(signal_lag_us, 100),
    KNOB(wait_for_all, 0),
    KNOB(fresh_marker, 0),
    KNOB(launch_delay_us, 0),
    KNOB(fails_late, 0),
    KNOB(frees_wait, 0),
    KNOB(stuck_event, 0),
    KNOB(stuck, 0),
    COUNTER(events),
    COUNTER(mems),
    COUNTER(queues),
    COUNTER(hardware_queues),
    COUNTER(contexts),
    COUNTER(pending_waits),
    COUNTER(resident_bytes),
    {0},
};

__attribute__((constructor)) static void find_real_functions(void)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!library)
        die("cannot load", dlerror());
#define LOAD(name)                                                                                 \
    if (!(real.name = dlsym(library, #name)))                                                      \
        die("libOpenCL.so.1 lacks", #name);
    REAL_FUNCTIONS(LOAD)
#undef LOAD
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *needed)
{
    if (name != CL_DEVICE_EXTENSIONS || !knobs.offer)
        return real.clGetDeviceInfo(device, name, size, value, needed);
    size_t own;
    cl_int status = real.clGetDeviceInfo(device, name, 0, NULL, &own);
    if (status != CL_SUCCESS)
        return status;
    if (needed)
        *needed = own + strlen(EXTENSION);
    if (!value)
        return CL_SUCCESS;
    if (size < own + strlen(EXTENSION))
        return CL_INVALID_VALUE;
    status = real.clGetDeviceInfo(device, name, size, value, NULL);
    if (status == CL_SUCCESS)
        strcat(value, EXTENSION);
    return status;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    void *function = name ? amd_function(name) : NULL;
    return function ? function : real.clGetExtensionFunctionAddressForPlatform(platform, name);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user_data,
                           cl_int *status)
{
    ENTER(return fail_with(status, code));
    return add_reference(real.clCreateContext(properties, count, devices, notify, user_data, status),
                         &counters.contexts);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *status)
{
    ENTER(return fail_with(status, code));
    cl_command_queue queue = real.clCreateCommandQueue(context, device, properties, status);
    return add_reference(join_hardware_queue(queue, device), &counters.queues);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties, cl_int *status)
{
    ENTER(return fail_with(status, code));
    cl_command_queue queue = real.clCreateCommandQueueWithProperties(context, device, properties, status);
    return add_reference(join_hardware_queue(queue, device), &counters.queues);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    ENTER(return fail_with(status, code));
    cl_mem mem = flags & (BUS_ADDRESSABLE | EXTERNAL_PHYSICAL)
                     ? create_bus_buffer(context, flags, size, host, status)
                     : real.clCreateBuffer(context, flags, size, host, status);
    return add_reference(mem, &counters.mems);
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                         cl_int *status)
{
    ENTER(return fail_with(status, code));
    REQUIRE(!is_bus_buffer(parent), fail_with(status, CL_INVALID_MEM_OBJECT),
            "a bus-addressable buffer allows no sub-buffers");
    return add_reference(real.clCreateSubBuffer(parent, flags, type, region, status), &counters.mems);
}

cl_event clCreateUserEvent(cl_context context, cl_int *status)
{
    ENTER(return fail_with(status, code));
    cl_event event = real.clCreateUserEvent(context, status);
    note_event(CL_SUCCESS, event ? &event : NULL);
    return event;
}

#define RETAIN(function, type, kind)                                                               \
    cl_int function(type handle)                                                                   \
    {                                                                                              \
        ENTER(return code);                                                                        \
        cl_int status = real.function(handle);                                                     \
        if (status == CL_SUCCESS)                                                                  \
            add_reference(handle, &counters.kind);                                                 \
        return status;                                                                             \
    }

RETAIN(clRetainContext, cl_context, contexts)
RETAIN(clRetainCommandQueue, cl_command_queue, queues)
RETAIN(clRetainMemObject, cl_mem, mems)
RETAIN(clRetainEvent, cl_event, events)

#define REQUIRE_REFERENCE(handle, kind, failure)                                                   \
    REQUIRE(drop_reference(handle, &counters.kind), failure,                                       \
            "no reference to %p was taken through the layer", (void *)handle)

cl_int clReleaseContext(cl_context context)
{
    ENTER(return code);
    REQUIRE_REFERENCE(context, contexts, CL_INVALID_CONTEXT);
    return real.clReleaseContext(context);
}

cl_int clReleaseCommandQueue(cl_command_queue queue)
{
    ENTER(return code);
    bool is_last = is_last_reference(queue);
    if (is_last) {
        HOLD(&lock);
        if (!block_while(&lock, has_pending_wait, queue))
            return CL_OUT_OF_RESOURCES;
    }
    REQUIRE_REFERENCE(queue, queues, CL_INVALID_COMMAND_QUEUE);
    if (is_last)
        leave_hardware_queue(queue);
    return real.clReleaseCommandQueue(queue);
}

cl_int clReleaseMemObject(cl_mem mem)
{
    ENTER(return code);
    if (knobs.frees_wait) {
        HOLD(&lock);
        block_while(&lock, has_pending_wait, NULL);
    }
    REQUIRE_REFERENCE(mem, mems, CL_INVALID_MEM_OBJECT);
    return real.clReleaseMemObject(mem);
}

cl_int clReleaseEvent(cl_event event)
{
    ENTER(return code);
    REQUIRE_REFERENCE(event, events, CL_INVALID_EVENT);
    return real.clReleaseEvent(event);
}
