/* Calls as LabVIEW does: the library loaded at run time, its own header, each call on another thread, structs packed
 * to one byte, an abort during a blocked acquire, and all that again after an unload.
 *
 *   labview LIBRARY
 */
#include <gpustream_labview.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#pragma pack(1)
static struct {
    char before;
    uint64_t handle, sequence, lost_before, timestamp_ns, samples, valid, result;
    uint32_t marker, epoch, flags, invalid_lines;
    uint64_t first_line, result_bytes;
    uint32_t memory_kind, result_type;
    uint64_t reserved[4];
    char after;
} cluster = {.before = 7, .after = 7};
#pragma pack()

static void *library;

struct call {
    pthread_t thread;
    const char *name;
    uint64_t words[5];
    int status;
};

static void *run(void *argument)
{
    struct call *call = argument;
    int (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) = dlsym(library, call->name);
    call->status = function(call->words[0], call->words[1], call->words[2], call->words[3], call->words[4]);
    return NULL;
}

static void finish(struct call *call, int expected)
{
    pthread_join(call->thread, NULL);
    if (call->status != expected) {
        fprintf(stderr, "%s gave %d, not %d\n", call->name, call->status, expected);
        exit(1);
    }
}

#define P(pointer) ((uintptr_t)(pointer))
#define BEGIN(one, function, ...)                                     \
    struct call one = {.name = "gpustream_" #function, .words = {__VA_ARGS__}}; \
    pthread_create(&one.thread, NULL, run, &one)
#define NODE(expected, function, ...)       \
    do {                                    \
        BEGIN(one, function, __VA_ARGS__);  \
        finish(&one, expected);             \
    } while (0)

static int run_a_vi(const char *path, int aborted)
{
    static int16_t samples[2 * 512 * 2048], back[2 * 512 * 2048];
    void *open_node, *acquire_node;
    uint64_t config, stream, buffer, taken, sequence;
    char text[200];
    if (!(library = dlopen(path, RTLD_NOW))) return 0;
    NODE(GPUSTREAM_OK, labview_reserve, P(&open_node));
    NODE(GPUSTREAM_OK, labview_reserve, P(&acquire_node));
    NODE(GPUSTREAM_OK, config_new, P(&config));
    NODE(GPUSTREAM_ERROR_KEY, config_set, config, P("sorce"), P("external"));
    NODE(GPUSTREAM_OK, last_error, config, P(text), sizeof text);
    NODE(GPUSTREAM_OK, config_set, config, P("source"), P("external"));
    NODE(GPUSTREAM_OK, labview_open, config, P(&open_node), P(&stream));
    NODE(GPUSTREAM_OK, config_free, config);
    NODE(GPUSTREAM_OK, start, stream);
    samples[99] = 1234;
    for (int i = 0; i < 2; i++) NODE(GPUSTREAM_OK, external_push, stream, P(samples), sizeof samples / 2, GPUSTREAM_FOREVER, P(&taken));
    NODE(GPUSTREAM_OK, acquire, stream, GPUSTREAM_FOREVER, P(&cluster) + 1);
    NODE(GPUSTREAM_OK, labview_acquire, stream, GPUSTREAM_FOREVER, P(&acquire_node), P(&buffer));
    NODE(GPUSTREAM_OK, buffer_get, buffer, P("sequence"), P(&sequence));
    NODE(GPUSTREAM_OK, read_samples, cluster.handle, P(back), sizeof back / 2);
    NODE(GPUSTREAM_OK, release, cluster.handle);
    if (aborted) {
        /* Whichever comes first, the acquire returns: cancelled, or to find its stream gone. */
        BEGIN(blocked, labview_acquire, stream, GPUSTREAM_FOREVER, P(&acquire_node), P(&taken));
        usleep(50000);
        NODE(GPUSTREAM_OK, labview_abort, P(&acquire_node));
        pthread_join(blocked.thread, NULL);
        if (blocked.status != GPUSTREAM_CANCELLED && blocked.status != GPUSTREAM_ERROR_HANDLE) return 0;
        NODE(GPUSTREAM_ERROR_HANDLE, start, stream);
        /* The VI stays reserved, and runs again. */
        NODE(GPUSTREAM_OK, labview_abort, P(&open_node));
        NODE(GPUSTREAM_OK, config_new, P(&config));
        NODE(GPUSTREAM_OK, labview_open, config, P(&open_node), P(&stream));
        NODE(GPUSTREAM_OK, config_free, config);
        NODE(GPUSTREAM_OK, start, stream);
        NODE(GPUSTREAM_OK, labview_acquire, stream, GPUSTREAM_FOREVER, P(&acquire_node), P(&buffer));
    }
    NODE(GPUSTREAM_OK, labview_unreserve, P(&open_node));
    NODE(GPUSTREAM_OK, labview_unreserve, P(&acquire_node));
    NODE(GPUSTREAM_ERROR_HANDLE, release, buffer);
    return !dlclose(library) && text[0] == 't' && sequence == 1 && back[99] == 1234 && cluster.marker == 1 && cluster.before + cluster.after == 14;
}

/* Sets a stage that takes each line's highest sample, and gets its result in each of the three ways. */
static int read_a_stage(const char *path)
{
    static const char *const keys[][2] = {
        {"device", "host"}, {"source", "external"}, {"record_len", "2"}, {"nof_rec_line", "2"},
        {"stage.top.kind", "reduce"}, {"stage.top.op", "max"}, {"stage.top.over", "record,sample"},
    };
    static const int16_t samples[] = {1, 7, 3, 4, -5, -6, -2, -8};
    uint64_t config, stream, buffer, taken, address, floats;
    float tops[2], second;
    if (!(library = dlopen(path, RTLD_NOW))) return 0;
    NODE(GPUSTREAM_OK, config_new, P(&config));
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) NODE(GPUSTREAM_OK, config_set, config, P(keys[i][0]), P(keys[i][1]));
    NODE(GPUSTREAM_OK, open, config, P(&stream));
    NODE(GPUSTREAM_OK, config_free, config);
    NODE(GPUSTREAM_OK, get_int, stream, P("stage.top.floats"), P(&floats));
    NODE(GPUSTREAM_OK, start, stream);
    NODE(GPUSTREAM_OK, external_push, stream, P(samples), 8, GPUSTREAM_FOREVER, P(&taken));
    NODE(GPUSTREAM_OK, acquire_handle, stream, GPUSTREAM_FOREVER, P(&buffer));
    NODE(GPUSTREAM_OK, read_stage, buffer, P("top"), P(tops), 2);
    NODE(GPUSTREAM_OK, read_stage_bytes, buffer, P("top"), 4, P(&second), 4);
    NODE(GPUSTREAM_OK, stage_address, buffer, P("top"), P(&address));
    float first = *(const float *)(uintptr_t)address;
    NODE(GPUSTREAM_ERROR_KEY, stage_address, buffer, P("tip"), P(&address));
    NODE(GPUSTREAM_ERROR_ARGUMENT, stage_address, buffer, P("top"), 0);
    NODE(GPUSTREAM_OK, release, buffer);
    NODE(GPUSTREAM_ERROR_HANDLE, stage_address, buffer, P("top"), P(&address));
    NODE(GPUSTREAM_OK, close, stream);
    return !dlclose(library) && floats == 2 && tops[0] == 7 && tops[1] == -2 && first == 7 && second == -2;
}

int main(int argc, char **argv)
{
    alarm(100);
    return !(argc == 2 && run_a_vi(argv[1], 1) && run_a_vi(argv[1], 0) && run_a_vi(argv[1], 1) && read_a_stage(argv[1]));
}
