#include "control.h"

#include <time.h>
#include <windows.h>

/* The linker sorts sections by what follows the dollar sign, so these two enclose FUNCTION_SECTION. */
static struct function *before_table __attribute__((used, section(".data$functions_a")));
static struct function *after_table __attribute__((used, section(".data$functions_c")));

static DWORD loading_thread;

__attribute__((constructor)) static void on_load(void)
{
    loading_thread = GetCurrentThreadId();
    /* As on Linux, the library is never unloaded, so its knobs outlive a FreeLibrary. */
    HMODULE self;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       (const char *)&loading_thread, &self);
}

struct function **function_table_start(void) { return &before_table; }

struct function **function_table_end(void) { return &after_table; }

long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void sleep_until(long long ns)
{
    for (long long left = ns - now_ns(); left > 0; left = ns - now_ns())
        Sleep((left + MS - 1) / MS);
}

/* Here a condition can only wait by the wall clock. */
void wait_on_condition(pthread_cond_t *condition, pthread_mutex_t *mutex, long long deadline)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    long long wall_deadline = time.tv_sec * SECOND + time.tv_nsec + (deadline - now_ns());
    time.tv_sec = wall_deadline / SECOND;
    time.tv_nsec = wall_deadline % SECOND;
    pthread_cond_timedwait(condition, mutex, &time);
}

void spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument) != 0)
        die("out of", "threads");
    pthread_detach(thread);
}

void become_hardware_thread(const char *name) { pthread_setname_np(pthread_self(), name); }

/* Windows has no main thread, so the thread that loaded the library stands for it. */
bool is_main_thread(void) { return GetCurrentThreadId() == loading_thread; }
