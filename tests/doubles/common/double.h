/* What a test may call in every double. README.md lists the keys. */
#ifndef DOUBLE_H
#define DOUBLE_H

#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

/* An unknown key or function aborts the process. */
EXPORT void double_set(const char *key, long long value);
EXPORT long long double_get(const char *key);

/* Arms the nth call from now: 0 is every call, a negative number disarms. "*" is any function. */
EXPORT void double_fail(const char *function, long long nth, long long code);
EXPORT void double_hang(const char *function, long long nth);

/* Every misuse seen, a line each. The double owns the text. */
EXPORT const char *double_violations(void);

/* The ADQ double only. Copies the samples; NULL goes back to the default data. */
EXPORT void double_feed(const int16_t *samples, long long count);

#endif
