/* Work that cannot run yet: one list for all streams, in the order of submission. */
#include "cuda.h"

#include <stdlib.h>
#include <string.h>

static struct work *queued;

bool find_lane(const char *function, CUstream stream, struct lane *lane)
{
    bool is_default = stream <= CU_STREAM_PER_THREAD;
    struct object *object = is_default ? current_context() : find(STREAM, stream);
    if (object)
        *lane = (struct lane){is_default ? 0 : stream, object->context, is_default || object->blocking};
    else if (is_default)
        violation(function, "stream 0, but no live context is current");
    else
        violation(function, "%#lx is no stream", stream);
    return object != NULL;
}

static bool keep_order(const struct lane *a, const struct lane *b)
{
    if (a->context != b->context)
        return false;
    return a->stream == b->stream || (a->blocking && b->blocking && (!a->stream || !b->stream));
}

bool is_queued(uint64_t ticket)
{
    for (struct work *work = queued; work; work = work->next)
        if (work->ticket == ticket)
            return true;
    return false;
}

bool lane_is_busy(const struct lane *lane)
{
    for (struct work *work = queued; work; work = work->next)
        if (keep_order(&work->lane, lane))
            return true;
    return false;
}

size_t lane_length(const struct lane *lane)
{
    size_t length = 0;
    for (struct work *work = queued; work; work = work->next)
        length += work->lane.stream == lane->stream && (work->action == WAIT_FOR_WORD || work->action == STEP);
    return length;
}

bool waits_for_word(CUcontext context)
{
    for (struct work *work = queued; work; work = work->next)
        if (work->action == WAIT_FOR_WORD && work->lane.context == context)
            return true;
    return false;
}

/* `work` is in the list, or about to be added at its end. */
static bool can_run(const struct work *work)
{
    for (struct work *earlier = queued; earlier && earlier != work; earlier = earlier->next)
        if (keep_order(&earlier->lane, &work->lane) ||
            (work->action == RECORD_CONTEXT && earlier->lane.context == work->lane.context))
            return false;
    if (work->action == WAIT_FOR_WORD)
        return (int32_t)(*work->words[CONDITION] - work->value) >= 0;
    return work->action != GATE && !(work->action == WAIT && is_queued(work->awaited));
}

static void run(const struct work *work)
{
    if (work->action == STEP)
        run_step(work);
    if (work->action == INTERLEAVE)
        run_interleave(work);
    if (work->action == COPY)
        memmove(work->to, work->from, work->size);
    if (work->action == FILL)
        for (size_t at = 0; at < work->size; at += sizeof work->value)
            memcpy(work->to + at, &work->value, sizeof work->value);
}

static void remove_work(struct work **link)
{
    struct work *work = *link;
    *link = work->next;
    counters.pending_waits -= work->action == WAIT_FOR_WORD;
    if (work->pageable)
        free((void *)work->from);
    free(work);
}

/* Says whether any work has run. */
static bool run_one_pass(void)
{
    bool has_run = false;
    for (struct work **link = &queued; *link;) {
        if (can_run(*link)) {
            run(*link);
            remove_work(link);
            has_run = true;
        } else {
            link = &(*link)->next;
        }
    }
    return has_run;
}

/* Only a wait for a word can depend on later work, and need another pass. */
static void run_what_can(void)
{
    while (run_one_pass() && counters.pending_waits) {
    }
}

uint64_t submit(struct work work)
{
    static uint64_t last_ticket;
    work.ticket = ++last_ticket;
    if (can_run(&work)) {
        run(&work);
        if (counters.pending_waits && work.action != RECORD)
            run_what_can();
        return work.ticket;
    }
    counters.pending_waits += work.action == WAIT_FOR_WORD;
    if (work.pageable)
        work.from = memcpy(allocate(work.size), work.from, work.size);
    struct work **end = &queued;
    while (*end)
        end = &(*end)->next;
    *end = allocate(sizeof work);
    **end = work;
    return work.ticket;
}

static bool names(const struct work *work, const struct object *memory)
{
    uintptr_t base = (uintptr_t)memory->bytes;
    for (int role = 0; role < WORD_ROLES; role++)
        if (within((uintptr_t)work->words[role], 1, base, memory->size))
            return true;
    return within((uintptr_t)work->to, 1, base, memory->size) ||
           within((uintptr_t)work->from, 1, base, memory->size);
}

bool work_names(const struct object *memory)
{
    for (struct work *work = queued; work; work = work->next)
        if (names(work, memory))
            return true;
    return false;
}

static bool touches(const struct work *work, CUcontext context)
{
    for (struct object *object = objects; object; object = object->next)
        if (object->context == context && names(work, object))
            return true;
    return false;
}

void drop_work(CUcontext context)
{
    for (struct work **link = &queued; *link;) {
        bool own = (*link)->lane.context == context;
        if (!own && !touches(*link, context)) {
            link = &(*link)->next;
            continue;
        }
        if (!own)
            violation("context", "destroyed while another context's queued work names its memory");
        remove_work(link);
    }
    run_what_can();
}

/* A hold is a gate in the stream, like a kernel that runs until the test resumes it. */
void hold_stream(long long stream)
{
    HOLD(&lock);
    struct work gate = {.action = GATE};
    if (stream > CU_STREAM_PER_THREAD) {
        if (find_lane("hold", stream, &gate.lane))
            submit(gate);
        return;
    }
    for (struct object *object = objects; object; object = object->next) {
        gate.lane = (struct lane){0, object->handle, true};
        if (object->kind == CONTEXT)
            submit(gate);
    }
}

static void open_gates(bool all, CUstream stream)
{
    for (struct work *work = queued; work; work = work->next)
        if (work->action == GATE && (all || work->lane.stream == stream))
            work->action = RECORD;
    run_what_can();
}

void resume_stream(long long stream)
{
    HOLD(&lock);
    open_gates(false, stream > CU_STREAM_PER_THREAD ? stream : 0);
}

void resume_all(void) { open_gates(true, 0); }

struct condition {
    bool (*pending)(const void *);
    const void *argument;
};

static bool pending_and_alive(const void *argument)
{
    const struct condition *condition = argument;
    return !is_lost() && condition->pending(condition->argument);
}

CUresult wait_while(bool (*pending)(const void *), const void *argument)
{
    if (!block_while(&lock, pending_and_alive, &(struct condition){pending, argument}))
        return CUDA_ERROR_LAUNCH_TIMEOUT;
    return is_lost() ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

static bool ticket_is_queued(const void *ticket) { return is_queued(*(const uint64_t *)ticket); }

CUresult drain(struct lane lane)
{
    uint64_t ticket = submit((struct work){.action = RECORD, .lane = lane});
    return wait_while(ticket_is_queued, &ticket);
}
