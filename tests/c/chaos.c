/* Eight threads call every function at random, on handles that the others are ending.
 *
 *   chaos SEEDS DEVICE RECORDING.npy
 */
#include "expect.h"

#include <gpustream/gpu_streaming_defines.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 8, CALLS = 500, SAMPLES = 32 * 4 * 2 * 2 };
static _Atomic uint64_t configs[2], streams[2], readers[4], buffers[8], events[2];
static atomic_long reads;
static const char *device, *recording;

#define PICK(array) (&(array)[(unsigned)rand_r(seed) % (sizeof(array) / sizeof *(array))])
#define UP_TO(count) ((uint32_t)rand_r(seed) % (count))

static void ignore(uint32_t level, const char *text, void *user) { EXPECT(level && text && !user); }

static int32_t open_stream(unsigned *seed)
{
    static const char *rates[] = {"0", "max"}, *sources[] = {"sim", "sim", "external"};
    uint64_t config, stream;
    OK(gpustream_config_new(&config));
    OK(gpustream_config_set(config, "device", device));
    OK(gpustream_config_set(config, "source", *PICK(sources)));
    OK(gpustream_config_set(config, "rate", *PICK(rates)));
    OK(gpustream_config_set(config, "recording_overwrite", "1"));
    OK(gpustream_config_set(config, "process", !strcmp(device, "host") && UP_TO(2) ? "spectrum" : "none"));
    static const char *keys[] = {"record_len", "nof_rec_line", "stream_channels", "ring_buffers", "sim_overflow_every", "watchdog_ms"};
    int64_t values[] = {32, 4, 2, UP_TO(3) * 4, UP_TO(2) * 9, 60000};
    for (int i = 0; i < 6; i++) OK(gpustream_config_set_int(config, keys[i], values[i]));
    OK(gpustream_open(config, &stream));
    OK(gpustream_start(stream));
    gpustream_config_free(atomic_exchange(PICK(configs), config));
    return gpustream_close(atomic_exchange(PICK(streams), stream));
}

static int32_t acquire(unsigned *seed, uint64_t reader)
{
    gpustream_buffer buffer;
    char source[16];
    int16_t samples[SAMPLES];
    int32_t status = UP_TO(2) ? gpustream_acquire(reader, UP_TO(2), &buffer) : gpustream_acquire_on(reader, 1, 0, &buffer);
    if (status != GPUSTREAM_OK) return status;
    gpustream_release(atomic_exchange(PICK(buffers), buffer.handle));
    /* Whatever the others do meanwhile, a read that is vouched for is right. */
    if (!gpustream_read_samples(buffer.handle, samples, SAMPLES) && !gpustream_get_string(reader, "source", source, 16) && *source == 's') {
        for (int i = 0; i < SAMPLES; i++) EXPECT(samples[i] == GPUSTREAM_SIM_SAMPLE(buffer.sequence, i));
        reads++;
    }
    return status;
}

/* A host event is finished at once, or a direct release would wait for it. */
static int32_t attach(int32_t (*function)(uint64_t, uint64_t), uint64_t buffer, _Atomic uint64_t *kept)
{
    uint64_t event = 0;
    if (strcmp(device, "host")) return function(buffer, 0);
    OK(gpustream_event_new(&event));
    int32_t status = function(buffer, event);
    OK(gpustream_event_finish(event));
    gpustream_event_free(atomic_exchange(kept, event));
    return status;
}

static int32_t call_something(unsigned *seed)
{
    uint64_t config = *PICK(configs), stream = *PICK(streams), buffer = *PICK(buffers), event = *PICK(events);
    uint64_t reader = UP_TO(3) ? stream : *PICK(readers), made = 0, more[4];
    int16_t samples[SAMPLES] = {0};
    int64_t numbers[4];
    uint32_t words[2];
    double real = 3;
    char text[300];
    void *unit;
    gpustream_view view;
    int32_t status;
    switch (UP_TO(64)) {
    case 0: return open_stream(seed);
    case 1: return UP_TO(4) ? gpustream_start(stream) : gpustream_close(stream);
    case 2: return gpustream_stop(stream);
    case 3: return UP_TO(4) ? gpustream_start(stream) : gpustream_cancel(reader);
    case 4: case 5: case 6: return gpustream_start(stream);
    case 7: return gpustream_config_free(config);
    case 8: return gpustream_config_set(config, "reader", "newest") | gpustream_config_set_double(config, "buffers", real);
    case 9: return gpustream_config_set_array(config, "buffers", &real, 1) | gpustream_config_adopt_card(config, NULL, 1);
    case 10: return gpustream_config_set_cuda_context(config, NULL) | gpustream_config_set_opencl_context(config, NULL, NULL);
    case 11: case 12:
        status = gpustream_reader_open(stream, UP_TO(2), UP_TO(3), &made);
        gpustream_reader_close(atomic_exchange(PICK(readers), made));
        return status;
    case 13: return gpustream_reader_close(reader);
    case 14: return gpustream_get_int(reader, "overflows", numbers) | gpustream_get_double(reader, "rate", &real);
    case 15: case 16:
        status = gpustream_get_ints(reader, "buffers_completed buffers_delivered buffers_lost buffers_waiting", numbers, 4);
        EXPECT(status || numbers[0] == numbers[1] + numbers[2] + numbers[3]);
        return status;
    case 17: return gpustream_last_error(UP_TO(2) ? stream : buffer, text, UP_TO(300));
    case 18: case 19: case 20: case 21: case 22: case 23: return gpustream_release(buffer);
    case 24: case 25: return gpustream_release_on(buffer, 0);
    case 26: return gpustream_read_samples(buffer, samples, SAMPLES);
    case 27: return gpustream_read_valid(buffer, words, 2) | gpustream_read_result(buffer, (float *)text, 0);
    case 28: return gpustream_view_line(buffer, UP_TO(3), &view) | gpustream_view_records(buffer, UP_TO(9), 2, &view);
    case 29:
        if (!strcmp(device, "opencl")) return gpustream_get_reading_events(buffer, NULL, 0, &made);
        status = gpustream_get_writing_event(buffer, &made);
        if (!status && !strcmp(device, "host")) OK(gpustream_event_free(made));
        return status;
    case 30: return attach(gpustream_set_writing_event, buffer, PICK(events));
    case 31: return attach(gpustream_add_reading_event, buffer, PICK(events));
    case 32: return gpustream_get_reading_events(buffer, NULL, 0, &made) | gpustream_sync(buffer, UP_TO(2), 1);
    case 33: return gpustream_event_wait(event, 1) | gpustream_event_finish(event) | gpustream_event_free(event);
    case 34: case 35: return gpustream_external_push(stream, samples, UP_TO(SAMPLES / 2) * 2, UP_TO(2), &made);
    case 36: return gpustream_external_push_planar(stream, samples, samples, UP_TO(SAMPLES), 1, &made);
    case 37: return gpustream_external_lend(stream, 1, &made, more) | gpustream_external_commit(stream, UP_TO(3) * 2);
    case 38: return UP_TO(4) ? gpustream_external_overflow(stream) : gpustream_external_end(stream);
    case 39: return gpustream_card_lock(stream, 1, &unit, &status) | gpustream_card_unlock(stream);
    case 40: return gpustream_log_level(UP_TO(5)) | gpustream_log_poll(words, text, sizeof text);
    case 41: return gpustream_log_callback(UP_TO(2) ? ignore : NULL, NULL);
    case 42: return gpustream_version(text, sizeof text) | gpustream_devices(text, UP_TO(300));
    case 43: return gpustream_calibrate(stream, config, &made) | gpustream_read_result_bytes(buffer, text, sizeof text);
    case 44: return gpustream_buffer_get(buffer, "flags", &made) | gpustream_recording_stop(stream);
    case 45: return UP_TO(16) ? 0 : gpustream_recording_start(stream, recording, UP_TO(9), 0);
    case 46:
        status = gpustream_acquire_handle(reader, 0, &made);
        return status ? status : gpustream_release(made);
    default: return acquire(seed, reader);
    }
}

static void *run(void *argument)
{
    unsigned seed = (unsigned)(uintptr_t)argument;
    for (int i = 0; i < CALLS; i++) {
        int32_t status = call_something(&seed);
        EXPECT(status != GPUSTREAM_ERROR_HUNG);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    EXPECT(argc == 4);
    recording = argv[3];
    device = argv[2];
    for (uintptr_t seed = 0; seed < (uintptr_t)atoi(argv[1]); seed++) {
        alarm(50);
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) EXPECT(!pthread_create(&threads[i], NULL, run, (void *)(seed * THREADS + i)));
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        for (int i = 0; i < 2; i++) gpustream_close(streams[i]);
    }
    OK(gpustream_log_callback(NULL, NULL));
    EXPECT(reads > 0);
    printf("%ld reads were checked\n", (long)reads);
    return 0;
}
