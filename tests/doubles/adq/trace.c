#include "trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_FOLDER 4000

static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;
static char trace_folder[LONGEST_FOLDER]; /* It is empty while tracing is off. */
static _Thread_local const char *selected_serial;

/* Opens a card's file for appending, or the control unit's if `serial` is NULL. */
static FILE *open_file(const char *serial)
{
    if (trace_folder[0] == '\0')
        return NULL;
    char path[LONGEST_FOLDER + 64];
    if (serial)
        snprintf(path, sizeof path, "%s/spd_device_%s_trace.log", trace_folder, serial);
    else
        snprintf(path, sizeof path, "%s/spd_adqcontrolunit_trace.log", trace_folder);
    return fopen(path, "a");
}

static bool create_file(const char *serial)
{
    FILE *file = open_file(serial);
    if (!file)
        return false;
    fclose(file);
    return true;
}

static void append_line(const char *function, const char *reason)
{
    HOLD(&trace_lock);
    FILE *file = open_file(selected_serial);
    if (!file)
        return;
    fprintf(file, "ERROR: %s: %s\n", function, reason);
    fclose(file);
}

bool trace_enable(const char *folder)
{
    HOLD(&trace_lock);
    if (strlen(folder) >= sizeof trace_folder)
        return false;
    strcpy(trace_folder, folder);
    if (!create_file(NULL)) {
        trace_folder[0] = '\0';
        return false;
    }
    violation_listener = append_line;
    return true;
}

void trace_disable(void)
{
    HOLD(&trace_lock);
    trace_folder[0] = '\0';
}

bool trace_add_card(const char *serial)
{
    HOLD(&trace_lock);
    return create_file(serial);
}

void trace_select_card(const char *serial) { selected_serial = serial; }

void refusal(const char *function, const char *format, ...)
{
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    append_line(function, reason);
}
