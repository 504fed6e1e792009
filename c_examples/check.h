/* Error handling for the examples: print the error's text, and exit. */
#ifndef CHECK_H
#define CHECK_H

#include <gpustream.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline int32_t check(int32_t status, uint64_t handle)
{
    if (status < 0) {
        char text[1024];
        gpustream_last_error(handle, text, sizeof text);
        fprintf(stderr, "%s\n", text);
        exit(1);
    }
    return status;
}

/* Sets each key=value among the arguments, opens a stream, and frees the config. */
static inline uint64_t open_with_arguments(uint64_t config, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *value = strchr(argv[i], '=');
        if (value) *value++ = '\0';
        check(gpustream_config_set(config, argv[i], value ? value : ""), config);
    }
    uint64_t stream = 0;
    check(gpustream_open(config, &stream), config);
    gpustream_config_free(config);
    return stream;
}

static inline uint64_t get(uint64_t stream, const char *key)
{
    int64_t value = 0;
    check(gpustream_get_int(stream, key, &value), stream);
    return (uint64_t)value;
}

#endif
