/* gdrcopy: Teledyne's fork with TELEDYNE_FORK defined, otherwise NVIDIA's original. */
#include "control.h"
#include "driver.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define GPU_PAGE 65536u

typedef void *gdr_t;
typedef struct {
    unsigned long h;
} gdr_mh_t;

typedef struct {
    uint64_t va, mapped_size;
    uint32_t page_size, tm_cycles, cycles_per_ms, mapped;
    uint64_t wc_mapping;
    uint64_t physical;
} gdr_info_t;

_Static_assert(offsetof(gdr_info_t, physical) == 40, "the fork's layout");

struct session {
    struct session *next;
    uintptr_t handle;
};

struct pin {
    struct pin *next;
    gdr_t session;
    unsigned long handle;
    CUdeviceptr address;
    uint64_t size, physical, buffer_id;
    void *mapping;
    bool info_taken;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct session *sessions;
static struct pin *pins;

/* Neither is ever reused, so a stale one is always caught. */
static uintptr_t next_handle = 0x1000;
static uint64_t next_physical = 0x380000000000;

static struct {
    atomic_llong bar1;
} knobs;

static struct {
    atomic_llong pinned, pinned_bytes, mapped, open;
} counters;

const char environment_variable[] = "GDR_DOUBLE";

const struct key keys[] = {
    KNOB(bar1, 224 * MIB), COUNTER(pinned), COUNTER(pinned_bytes), COUNTER(mapped), COUNTER(open), {0},
};

void reset_double(void) {}

/* Both return the link that points to the entry, or to NULL if there is none. */
static struct session **find_session(gdr_t gdr)
{
    struct session **link = &sessions;
    while (*link && (*link)->handle != (uintptr_t)gdr)
        link = &(*link)->next;
    return link;
}

static struct pin **find_pin(gdr_t gdr, gdr_mh_t handle)
{
    struct pin **link = &pins;
    while (*link && ((*link)->session != gdr || (*link)->handle != handle.h))
        link = &(*link)->next;
    return link;
}

#define ENTER_WITH_PIN(pin, gdr, handle)                                                           \
    ENTER(return code);                                                                            \
    HOLD(&lock);                                                                                   \
    struct pin *pin = *find_pin(gdr, handle);                                                      \
    REQUIRE(pin, EINVAL, "%#lx is no pin of %p", handle.h, gdr)

EXPORT gdr_t gdr_open(void)
{
    ENTER(return NULL);
    HOLD(&lock);
    struct session *session = allocate(sizeof *session);
    *session = (struct session){sessions, next_handle++};
    sessions = session;
    counters.open++;
    return (gdr_t)session->handle;
}

EXPORT int gdr_close(gdr_t gdr)
{
    ENTER(return code);
    HOLD(&lock);
    struct session **link = find_session(gdr), *session = *link;
    REQUIRE(session, EINVAL, "%p is not open", gdr);
    for (struct pin *pin = pins; pin; pin = pin->next)
        REQUIRE(pin->session != gdr, EBUSY, "%#lx is still pinned", pin->address);
    *link = session->next;
    free(session);
    counters.open--;
    return 0;
}

EXPORT int gdr_pin_buffer(gdr_t gdr, unsigned long address, size_t size, uint64_t p2p_token,
                          uint32_t va_space, gdr_mh_t *handle)
{
    ENTER(return code);
    HOLD(&lock);
    REQUIRE(*find_session(gdr), EINVAL, "%p is not open", gdr);
    REQUIRE(handle, EINVAL, "the handle pointer is NULL");
    REQUIRE(!p2p_token && !va_space, EINVAL, "p2p_token and va_space must be 0");
    REQUIRE(address % GPU_PAGE == 0, EINVAL, "%#lx is not aligned to 64 KiB", address);
    REQUIRE(size && size % GPU_PAGE == 0, EINVAL, "%zu bytes are not whole 64 KiB pages", size);
    REQUIRE(pointer_attribute(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE,
            EINVAL, "%#lx is not device memory", address);
    REQUIRE(within(address, size, pointer_attribute(address, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR),
                   pointer_attribute(address, CU_POINTER_ATTRIBUTE_RANGE_SIZE)),
            EINVAL, "%zu bytes at %#lx run past their allocation", size, address);
    REQUIRE(pointer_attribute(address, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS), EINVAL,
            "SYNC_MEMOPS is not set on %#lx", address);
    if (counters.pinned_bytes + (long long)size > knobs.bar1)
        return ENOMEM;

    struct pin *pin = allocate(sizeof *pin);
    *pin = (struct pin){
        .next = pins,
        .session = gdr,
        .handle = next_handle++,
        .address = address,
        .size = size,
        .physical = next_physical,
        .buffer_id = pointer_attribute(address, CU_POINTER_ATTRIBUTE_BUFFER_ID),
    };
    pins = pin;
    next_physical += size + GPU_PAGE;
    counters.pinned++;
    counters.pinned_bytes += size;
    handle->h = pin->handle;
    return 0;
}

EXPORT int gdr_map(gdr_t gdr, gdr_mh_t handle, void **mapping, size_t size)
{
    ENTER_WITH_PIN(pin, gdr, handle);
    REQUIRE(mapping, EINVAL, "the mapping pointer is NULL");
    REQUIRE(!pin->mapping, EAGAIN, "%#lx is mapped already", pin->address);
    REQUIRE(size == pin->size, EINVAL, "%zu bytes, but %lu are pinned", size, pin->size);
    /* Addresses only: the double cannot show device memory to the host. */
    void *reserved = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return ENOMEM;
    *mapping = pin->mapping = reserved;
    counters.mapped++;
    return 0;
}

EXPORT int gdr_get_info(gdr_t gdr, gdr_mh_t handle, gdr_info_t *info)
{
    ENTER_WITH_PIN(pin, gdr, handle);
    REQUIRE(info, EINVAL, "the info pointer is NULL");
    REQUIRE(pin->mapping, EINVAL, "%#lx is not mapped", pin->address);
    *info = (gdr_info_t){
        .va = pin->address,
        .mapped_size = pin->size,
        .page_size = GPU_PAGE,
        .mapped = 1,
        .wc_mapping = 1,
#ifdef TELEDYNE_FORK
        .physical = pin->physical,
#else
        .physical = 1, /* another field lies here: not zero, and no address */
#endif
    };
    pin->info_taken = true;
    return 0;
}

#ifdef TELEDYNE_FORK
EXPORT int gdr_validate_phybar(gdr_t gdr, gdr_mh_t handle)
{
    ENTER_WITH_PIN(pin, gdr, handle);
    REQUIRE(pin->mapping && pin->info_taken, EINVAL, "gdr_map and gdr_get_info must come first");
    return 0;
}
#endif

EXPORT int gdr_unmap(gdr_t gdr, gdr_mh_t handle, void *mapping, size_t size)
{
    ENTER_WITH_PIN(pin, gdr, handle);
    REQUIRE(mapping && mapping == pin->mapping && size == pin->size, EINVAL,
            "%zu bytes at %p are not the mapping of %#lx", size, mapping, pin->address);
    munmap(mapping, size);
    pin->mapping = NULL;
    counters.mapped--;
    return 0;
}

EXPORT int gdr_unpin_buffer(gdr_t gdr, gdr_mh_t handle)
{
    ENTER_WITH_PIN(pin, gdr, handle);
    REQUIRE(!pin->mapping, EBUSY, "%#lx is still mapped", pin->address);
    REQUIRE(!was_freed(pin->address, pin->buffer_id), EINVAL, "%#lx was freed while pinned",
            pin->address);
    *find_pin(gdr, handle) = pin->next;
    counters.pinned--;
    counters.pinned_bytes -= pin->size;
    free(pin);
    return 0;
}

uint64_t double_bus_resolve(uint64_t address, size_t size)
{
    HOLD(&lock);
    for (struct pin *pin = pins; pin; pin = pin->next)
        if (within(address, size, pin->physical, pin->size))
            return was_freed(pin->address, pin->buffer_id) ? 0 : pin->address + address - pin->physical;
    return 0;
}
