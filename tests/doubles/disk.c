/* For LD_PRELOAD: the DISK_FAILS-th write or sync fails, as on a full disk. A write first gets half-way.
 * While the file that DISK_STALLS names exists, every sync waits, as on a network share that has gone. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static int fails(void)
{
    static atomic_long calls;
    const char *nth = getenv("DISK_FAILS");
    if (!nth || ++calls != atol(nth)) return 0;
    (void)!write(2, "the disk failed\n", 16);
    return 1;
}

__attribute__((visibility("default"))) ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset)
{
    ssize_t (*real)(int, const void *, size_t, off64_t) = dlsym(RTLD_NEXT, "pwrite64");
    if (!fails()) return real(file, bytes, count, offset);
    /* A sector is written whole or not at all. */
    if (offset > 0) real(file, bytes, count / 2, offset);
    errno = ENOSPC;
    return -1;
}

__attribute__((visibility("default"))) int fdatasync(int file)
{
    int (*real)(int) = dlsym(RTLD_NEXT, "fdatasync");
    const char *stall = getenv("DISK_STALLS");
    if (stall && !access(stall, F_OK)) (void)!write(2, "the disk stalls\n", 16);
    while (stall && !access(stall, F_OK)) usleep(1000);
    return fails() ? (errno = EIO, -1) : real(file);
}
