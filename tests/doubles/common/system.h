/* What the doubles need of the operating system. Times are nanoseconds on a monotonic clock. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <pthread.h>
#include <stdbool.h>

/* The linker gathers a pointer to each exported function's record in this section. */
#ifdef _WIN32
#define FUNCTION_SECTION ".data$functions_b"
#else
#define FUNCTION_SECTION "functions"
#endif

struct function **function_table_start(void);
struct function **function_table_end(void);

long long now_ns(void);
void sleep_until(long long ns);

/* Waits for a signal or for the deadline. Like any wait on a condition, it may return early. */
void wait_on_condition(pthread_cond_t *condition, pthread_mutex_t *mutex, long long deadline);

/* The thread is detached and takes no signals. This aborts if it cannot be made. */
void spawn(void *(*body)(void *), void *argument);

/* Names the calling thread, and makes its sleeps end as punctually as the system allows. */
void become_hardware_thread(const char *name);

bool is_main_thread(void);

#endif
