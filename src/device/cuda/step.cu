// One step of a chain, which `Step` in ../op.rs describes. Each thread copies 16 bytes and downloads one word, if the
// step has that many. The first threads also copy the samples that are left over after the last 16 bytes.
typedef unsigned long long u64;

extern "C" __global__ __launch_bounds__(256) void chain_step(short *to, const short *from, u64 bytes, unsigned *host, volatile unsigned *words,
                                                             u64 count, u64 refills, u64 filling)
{
    const u64 at = (u64)blockIdx.x * blockDim.x + threadIdx.x, rest = bytes / 16 * 8 + at;
    if (at < bytes / 16) ((int4 *)to)[at] = ((const int4 *)from)[at];
    if (rest < bytes / 2) to[rest] = from[rest];
    if (at < count) {
        host[at] = words[at];
        if (refills) words[at] = (unsigned)filling;
    }
}
