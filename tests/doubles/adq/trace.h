/* The SDK's trace files, which are the only place where it says why it refused a call. */
#ifndef TRACE_H
#define TRACE_H

#include "control.h"

/* Starts the control unit's file in `folder`. Returns false if the file cannot be made. */
bool trace_enable(const char *folder);
void trace_disable(void);

/* Starts the file of the card with this serial number. Returns false if tracing is off. */
bool trace_add_card(const char *serial);

/* Sends this thread's lines to a card's file. NULL selects the control unit's file. */
void trace_select_card(const char *serial);

/* Writes the reason for a refusal that is not the caller's fault. */
void refusal(const char *function, const char *format, ...) PRINTF_LIKE(2, 3);

/* If the condition holds, traces the reason and returns `failure`. This is not a violation. */
#define REFUSE_IF(condition, failure, ...)                                                         \
    do {                                                                                           \
        if (condition) {                                                                           \
            refusal(__func__, __VA_ARGS__);                                                        \
            return failure;                                                                        \
        }                                                                                          \
    } while (0)

#endif
