/* The state of the CUDA driver double, shared by its files. One lock guards all of it. */
#ifndef CUDA_H
#define CUDA_H

#include "control.h"
#include "cuda_abi.h"

enum kind { CONTEXT, STREAM, EVENT, DEVICE_MEMORY, HOST_MEMORY, MODULE, GRAPH, RUNNABLE };

#define MAX_NODES 4
#define CAPTURE_RELAXED 2

struct step { /* the argument of the kernel `chain_step` */
    uint64_t copy_to, copy_from, copy_bytes;
    uint64_t download_to, download_from, download_words, keep_at, refills, refill_value;
    uint64_t condition_word, condition_value;
    uint64_t override_word, override_saved, override_value, override_ends;
};

struct object {
    struct object *next;
    enum kind kind;
    uint64_t handle; /* for memory, its address */
    uint64_t id;     /* never reused */
    CUcontext context;
    CUdevice device;
    bool counted; /* false for what the card's double makes */

    unsigned char *bytes; /* memory */
    size_t size;
    bool sync_memops;
    bool registered; /* the bytes are the application's */

    bool blocking; /* a stream that keeps in order with stream 0 */

    uint64_t capture; /* an event's latest recording, as a ticket; 0 if there is none */
    bool stuck;

    struct step steps[MAX_NODES]; /* a graph */
    size_t nodes;
};

extern struct knobs {
    atomic_llong devices, memory, stuck_event, stuck, lost, attribute117, attribute118, old_driver;
} knobs;

extern struct counters {
    atomic_llong device_bytes, pinned_bytes, allocations, streams, events, graphs, context_refs, graph_downloads;
    atomic_llong pending_waits, flushing_waits;
} counters;

extern pthread_mutex_t lock;
extern struct object *objects;
extern bool initialized;
extern CUstream capturing;
extern _Thread_local unsigned capture_mode;

static inline bool is_lost(void) { return knobs.lost && !is_hardware(); }

/* Opens a call, with the lock held to its end. */
#define ENTER_DRIVER()                                                                             \
    ENTER(return code);                                                                            \
    HOLD(&lock);                                                                                   \
    if (is_lost())                                                                                 \
        return CUDA_ERROR_LAUNCH_FAILED;                                                           \
    if (!initialized)                                                                              \
    return CUDA_ERROR_NOT_INITIALIZED

#define REQUIRE_CONTEXT() REQUIRE(current_context(), CUDA_ERROR_INVALID_CONTEXT, "no live context is current")
#define REQUIRE_POINTER(pointer) REQUIRE(pointer, CUDA_ERROR_INVALID_VALUE, #pointer " is NULL")

/* object.c. An object belongs to the current context; a `handle` of 0 asks for a new one. */
struct object *create(enum kind kind, uint64_t handle, size_t size);
void destroy(struct object *object);
struct object *find(enum kind kind, uint64_t handle);
struct object *find_range(enum kind kind, uint64_t address, size_t size);

/* context.c */
struct object *current_context(void);

/* memory.c */
struct object *memory_at(uint64_t address);

/* queue.c */
struct lane { /* a stream, as its work remembers it after the stream is destroyed */
    CUstream stream;
    CUcontext context;
    bool blocking;
};

/* The words that a piece of work names, besides its two ends. A wait has only the first. */
enum { CONDITION, DOWNLOAD_TO, DOWNLOAD_FROM, KEEP_AT, OVERRIDDEN, SAVED, WORD_ROLES };

struct work {
    struct work *next;
    enum { COPY, FILL, RECORD, RECORD_CONTEXT, WAIT, GATE, WAIT_FOR_WORD, STEP, INTERLEAVE } action;
    struct lane lane;
    uint64_t ticket;
    unsigned char *to;
    const unsigned char *from;
    size_t size;
    bool pageable; /* `from` is the caller's again once the call returns */
    uint32_t value;
    uint64_t awaited;
    uint32_t *words[WORD_ROLES];
    struct step step;
};

bool find_lane(const char *function, CUstream stream, struct lane *lane);
uint64_t submit(struct work work); /* returns a ticket */
bool is_queued(uint64_t ticket);
bool lane_is_busy(const struct lane *lane);
bool work_names(const struct object *memory);
bool waits_for_word(CUcontext context);
size_t lane_length(const struct lane *lane); /* its waits for words and its kernels */
void drop_work(CUcontext context);
void hold_stream(long long stream);
void resume_stream(long long stream);
void resume_all(void);

/* Blocks the call, letting go of the lock, while `pending` is true. */
CUresult wait_while(bool (*pending)(const void *), const void *argument);
CUresult drain(struct lane lane);

/* The real driver would block this call until the waits have ended. */
#define REQUIRE_NO_WAITS()                                                                         \
    REQUIRE(!waits_for_word(current_context()->handle), CUDA_ERROR_LAUNCH_TIMEOUT,                 \
            "a stream of this context is waiting for a word")

#define REQUIRE_LANE(lane, stream)                                                                 \
    struct lane lane;                                                                              \
    if (!find_lane(__func__, stream, &lane))                                                       \
    return stream > CU_STREAM_PER_THREAD ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_CONTEXT

#define ENTER_LANE(lane, stream)                                                                   \
    ENTER_DRIVER();                                                                                \
    REQUIRE_CONTEXT();                                                                             \
    REQUIRE_LANE(lane, stream)

#define REQUIRE_OBJECT(name, kind, handle)                                                         \
    struct object *name = find(kind, handle);                                                      \
    REQUIRE(name, CUDA_ERROR_INVALID_HANDLE, "%#lx is no " #name, handle)

/* copy.c: the bytes behind a range of device memory, or NULL after a violation. */
unsigned char *device_end(const char *function, CUdeviceptr address, size_t size);

/* step.c. `submit_step` gives false after a violation. */
bool submit_step(struct lane lane, const struct step *step);
void run_step(const struct work *work);

/* interleave.c */
#define INTERLEAVE_FUNCTION(module) ((module) + 2)
void run_interleave(const struct work *work);

#endif
