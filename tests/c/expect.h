/* What the C tests share. */
#pragma once

#include <dirent.h>
#include <gpustream.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(holds)                                                          \
    do {                                                                       \
        if (!(holds)) {                                                        \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #holds); \
            exit(1);                                                           \
        }                                                                      \
    } while (0)
#define OK(call) EXPECT((call) == GPUSTREAM_OK)

static inline int entries_in(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* A field of /proc/self/status, such as "VmRSS:", in KiB. */
static inline long status_kib(const char *name)
{
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    long value = -1;
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, name, strlen(name))) value = atol(line + strlen(name));
    fclose(file);
    return value;
}
