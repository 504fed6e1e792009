#include "control.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* The linker makes these two for the section that ENTER fills. */
extern struct function *__start_functions[] __attribute__((visibility("hidden")));
extern struct function *__stop_functions[] __attribute__((visibility("hidden")));

struct function **function_table_start(void) { return __start_functions; }

struct function **function_table_end(void) { return __stop_functions; }

long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void sleep_until(long long ns)
{
    struct timespec time = {ns / SECOND, ns % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
}

void wait_on_condition(pthread_cond_t *condition, pthread_mutex_t *mutex, long long deadline)
{
    struct timespec time = {deadline / SECOND, deadline % SECOND};
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &time);
}

void spawn(void *(*body)(void *), void *argument)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, body, argument) != 0)
        die("out of", "threads");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
}

void become_hardware_thread(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    prctl(PR_SET_TIMERSLACK, 1);
}

bool is_main_thread(void) { return gettid() == getpid(); }
