/* Loads the library, streams and unloads it 100 times, and then leaves with a stream running.
 *
 *   guest LIBRARY DEVICE
 */
#include "expect.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#define CALL(library, function, ...) ((__typeof__(&function))dlsym(library, #function))(__VA_ARGS__)

static void on_interrupt(int signal) { (void)signal; }

static void stream_once(const char *path, const char *device, int close)
{
    void *library = dlopen(path, RTLD_NOW);
    EXPECT(library);
    uint64_t config, stream;
    gpustream_buffer buffer;
    OK(CALL(library, gpustream_config_new, &config));
    OK(CALL(library, gpustream_config_set, config, "device", device));
    OK(CALL(library, gpustream_config_set, config, "nof_rec_line", "128"));
    OK(CALL(library, gpustream_open, config, &stream));
    OK(CALL(library, gpustream_config_free, config));
    OK(CALL(library, gpustream_start, stream));
    OK(CALL(library, gpustream_acquire, stream, 60000, &buffer));
    if (close) OK(CALL(library, gpustream_close, stream));
    EXPECT(!dlclose(library));
}

/* The application has a CUDA context of its own, as the primary one. */
static void *driver, *context;

static size_t free_device_memory(void)
{
    size_t bytes = 0, total;
    void *current;
    if (!driver) return 0;
    EXPECT(!((int (*)(void **))dlsym(driver, "cuCtxGetCurrent"))(&current) && current == context);
    EXPECT(!((int (*)(size_t *, size_t *))dlsym(driver, "cuMemGetInfo_v2"))(&bytes, &total));
    return bytes;
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);
    alarm(200);
    struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    if (!strcmp(argv[2], "cuda")) {
        EXPECT((driver = dlopen("libcuda.so.1", RTLD_NOW)) && !((int (*)(unsigned))dlsym(driver, "cuInit"))(0));
        EXPECT(!((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0));
        EXPECT(!((int (*)(void *))dlsym(driver, "cuCtxSetCurrent"))(context));
    }
    /* The drivers start threads of their own at first use. */
    stream_once(argv[1], argv[2], 1);
    int threads = entries_in("/proc/self/task"), descriptors = entries_in("/proc/self/fd");
    size_t memory = free_device_memory();
    for (int i = 0; i < 100; i++) stream_once(argv[1], argv[2], 1);
    /* A thread that has been joined stays listed for a moment. */
    while (entries_in("/proc/self/task") > threads) usleep(1000);
    EXPECT(entries_in("/proc/self/fd") <= descriptors && free_device_memory() >= memory);

    stream_once(argv[1], argv[2], 0);
    sigset_t mask;
    EXPECT(!sigaction(SIGINT, NULL, &action) && action.sa_handler == on_interrupt);
    EXPECT(!sigprocmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGINT));
    return 0;
}
