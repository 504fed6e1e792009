/* The control surface. Every double has a copy of its own. */
#include "control.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The table may have gaps, which hold NULL. */
#define EACH_FUNCTION(each)                                                                        \
    for (struct function **each = function_table_start(); each < function_table_end(); each++)     \
        if (*each)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unhung = PTHREAD_COND_INITIALIZER;
static struct function any = {.name = "*"};
static char violations[16384];
static atomic_llong unhangs;
static _Thread_local int hardware;

void (*_Atomic violation_listener)(const char *where, const char *text);

static struct {
    atomic_llong hang_spares_main_thread;
} knobs;

static struct {
    atomic_llong injected, hanging;
} counters;

void die(const char *what, const char *name)
{
    fprintf(stderr, "%s: %s %s\n", environment_variable, what, name);
    abort();
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        die("out of", "memory");
    return memory;
}

void double_as_hardware(bool on) { hardware += on ? 1 : -1; }

bool is_hardware(void) { return hardware > 0; }

void violation(const char *where, const char *format, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "double violation: %s: %s\n", where, text);
    if (violation_listener)
        violation_listener(where, text);

    HOLD(&lock);
    size_t used = strlen(violations);
    snprintf(violations + used, sizeof violations - used, "%s: %s\n", where, text);
}

const char *double_violations(void) { return violations; }

static bool fires(struct fault *fault)
{
    if (!fault->armed)
        return false;
    if (fault->countdown == 0)
        return true;
    fault->armed = --fault->countdown > 0;
    return !fault->armed;
}

/* Counts a call against both faults, and returns the one that hits it, if either does. */
static struct fault *first_to_fire(struct fault *named, struct fault *wildcard)
{
    bool by_name = fires(named), by_wildcard = fires(wildcard);
    if (!by_name && !by_wildcard)
        return NULL;
    counters.injected++;
    return by_name ? named : wildcard;
}

bool enter(struct function *function, long long *code)
{
    if (is_hardware())
        return false;
    bool spared = knobs.hang_spares_main_thread && is_main_thread();

    HOLD(&lock);
    function->calls++;
    any.calls++;
    if (!spared && first_to_fire(&function->hang, &any.hang)) {
        counters.hanging++;
        for (long long before = unhangs; unhangs == before;)
            pthread_cond_wait(&unhung, &lock);
        counters.hanging--;
    }
    struct fault *failure = first_to_fire(&function->fail, &any.fail);
    if (failure)
        *code = failure->code;
    return failure != NULL;
}

bool block_while(pthread_mutex_t *held, bool (*pending)(const void *), const void *argument)
{
    for (long long before = unhangs; pending(argument);) {
        if (unhangs != before)
            return false;
        pthread_mutex_unlock(held);
        sleep_until(now_ns() + 500 * US);
        pthread_mutex_lock(held);
    }
    return true;
}

bool next_event_sticks(atomic_llong *stuck_event, bool stuck)
{
    HOLD(&lock);
    bool nth = *stuck_event > 0 && --*stuck_event == 0;
    counters.injected += nth;
    return nth || stuck;
}

static struct function *find_function(const char *name)
{
    if (strcmp(name, any.name) == 0)
        return &any;
    EACH_FUNCTION(each)
        if (strcmp(name, (*each)->name) == 0)
            return *each;
    die("unknown function", name);
}

void double_fail(const char *function, long long nth, long long code)
{
    HOLD(&lock);
    find_function(function)->fail = (struct fault){nth >= 0, nth, code};
}

void double_hang(const char *function, long long nth)
{
    HOLD(&lock);
    find_function(function)->hang = (struct fault){nth >= 0, nth, 0};
}

static void unhang(long long on)
{
    if (!on)
        return;
    HOLD(&lock);
    any.hang.armed = false;
    EACH_FUNCTION(each)
        (*each)->hang.armed = false;
    unhangs++;
    pthread_cond_broadcast(&unhung);
}

static void set_defaults(void)
{
    knobs.hang_spares_main_thread = 0;
    for (const struct key *key = keys; key->name; key++)
        if (key->settable)
            *key->value = key->initial;
}

static void reset(long long on)
{
    if (!on)
        return;
    unhang(1);
    set_defaults();
    reset_double();

    HOLD(&lock);
    any = (struct function){.name = any.name};
    EACH_FUNCTION(each)
        **each = (struct function){.name = (*each)->name};
    counters.injected = 0;
    violations[0] = '\0';
}

static long long calls_of(const char *function)
{
    HOLD(&lock);
    return find_function(function)->calls;
}

static long long all_calls(void) { return calls_of("*"); }

static const struct key common_keys[] = {
    KNOB(hang_spares_main_thread, 0),
    {"unhang", .set = unhang},
    {"reset", .set = reset},
    {"calls", .get = all_calls},
    COUNTER(injected),
    COUNTER(hanging),
    {0},
};

static const struct key *find_key(const char *name)
{
    const struct key *tables[] = {keys, common_keys};
    for (int table = 0; table < 2; table++)
        for (const struct key *key = tables[table]; key->name; key++)
            if (strcmp(name, key->name) == 0)
                return key;
    die("unknown key", name);
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

void double_set(const char *name, long long value)
{
    const struct key *key = find_key(name);
    if (!key->settable && !key->set)
        die("cannot set", name);
    if (key->settable)
        *key->value = value;
    if (key->set)
        key->set(value);
}

long long double_get(const char *name)
{
    const char *function = after_prefix(name, "calls:");
    if (function)
        return calls_of(function);
    const struct key *key = find_key(name);
    if (!key->get && !key->value)
        die("cannot get", name);
    return key->get ? key->get() : *key->value;
}

/* Ends the text at its first separator. Returns what follows, or NULL if there is no separator. */
static char *cut_at(char *text, char separator)
{
    char *place = strchr(text, separator);
    if (!place)
        return NULL;
    *place = '\0';
    return place + 1;
}

static void apply_setting(char *setting)
{
    const char *number = cut_at(setting, '=');
    const char *name = setting;
    const char *function;
    char *end = NULL;
    long long value = number ? (long long)strtold(number, &end) : 0;
    if (end == number || *end)
        die("no number for", name);

    if ((function = after_prefix(name, "fail:")))
        double_fail(function, 0, value);
    else if ((function = after_prefix(name, "hang:")))
        double_hang(function, value);
    else
        double_set(name, value);
}

__attribute__((constructor)) static void read_environment(void)
{
    set_defaults();
    const char *text = getenv(environment_variable);
    char *copy = text ? strdup(text) : NULL;
    char *setting = copy;
    while (setting) {
        char *rest = cut_at(setting, ',');
        if (*setting)
            apply_setting(setting);
        setting = rest;
    }
    free(copy);
}
