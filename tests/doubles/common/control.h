/* Knobs, fault injection and violations, as seen from inside a double. */
#ifndef CONTROL_H
#define CONTROL_H

#include "bus.h"
#include "system.h"

#include <pthread.h>
#include <stdatomic.h>

#define US 1000LL
#define MS 1000000LL
#define SECOND 1000000000LL
#define MIB (1LL << 20)

/* One key of double_set and double_get: a stored value, or functions in its place. */
struct key {
    const char *name;
    atomic_llong *value;
    bool settable;
    long long initial;
    void (*set)(long long);
    long long (*get)(void);
};

#define KNOB(field, start) {#field, &knobs.field, true, start, NULL, NULL}
#define COUNTER(field) {.name = #field, .value = &counters.field}

/* Each double defines these three. The keys end with a nameless one. */
extern const char environment_variable[];
extern const struct key keys[];
void reset_double(void);

struct fault {
    bool armed;
    long long countdown; /* 0 hits every call */
    long long code;
};

struct function {
    const char *name;
    long long calls;
    struct fault fail, hang;
};

bool enter(struct function *function, long long *code);

/* Opens an exported function: counts the call, hangs if told to, and runs `on_failure`, with
 * `code` in scope, if told to fail. The linker gathers the functions into one table. */
#define ENTER(on_failure)                                                                          \
    do {                                                                                           \
        static struct function self = {.name = __func__};                                          \
        static struct function *entry __attribute__((used, section(FUNCTION_SECTION))) = &self;    \
        long long code;                                                                            \
        if (enter(&self, &code)) {                                                                 \
            on_failure;                                                                            \
        }                                                                                          \
    } while (0)

#define PRINTF_LIKE(text, first_value) __attribute__((format(gnu_printf, text, first_value)))

void violation(const char *where, const char *format, ...) PRINTF_LIKE(2, 3);

/* A double may set this, to be told of each of its violations. */
extern void (*_Atomic violation_listener)(const char *where, const char *text);

/* Unless the condition holds, records a violation and returns `failure`. */
#define REQUIRE(condition, failure, ...)                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            violation(__func__, __VA_ARGS__);                                                      \
            return failure;                                                                        \
        }                                                                                          \
    } while (0)

static inline void unlock_at_exit(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }

/* Holds a mutex to the end of the scope. */
#define HOLD(mutex)                                                                                \
    pthread_mutex_t *held __attribute__((cleanup(unlock_at_exit))) = (mutex);                      \
    pthread_mutex_lock(held)

/* Waits, letting go of the held mutex, while `pending` is true. False if `unhang` ended the wait. */
bool block_while(pthread_mutex_t *held, bool (*pending)(const void *), const void *argument);

/* Whether the event being made now is to be stuck, going by the two knobs. */
bool next_event_sticks(atomic_llong *stuck_event, bool stuck);

bool is_hardware(void);

/* The memory is zeroed. This aborts if there is none. */
void *allocate(size_t size);

_Noreturn void die(const char *what, const char *name);

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

static inline bool within(uint64_t address, uint64_t size, uint64_t base, uint64_t length)
{
    return address >= base && size <= length && address - base <= length - size;
}

#endif
