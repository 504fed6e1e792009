// Interleaves channels that lie one after another. This text is both OpenCL C and, included by cuda/step.cu, CUDA C.
#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#define GLOBAL
#define THREAD ((size_t)blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS ((size_t)gridDim.x * blockDim.x)
#else
#define KERNEL __kernel
#define GLOBAL __global
#define THREAD get_global_id(0)
#define THREADS get_global_size(0)
#endif

// Each channel has `records` records of `record_len` samples.
KERNEL void interleave(GLOBAL short *to, GLOBAL const short *from, unsigned records, unsigned record_len, unsigned channels)
{
    const size_t channel_samples = (size_t)records * record_len;
    for (size_t sample = THREAD; sample < channel_samples; sample += THREADS)
        for (unsigned channel = 0; channel < channels; channel++)
            to[sample * channels + channel] = from[channel * channel_samples + sample];
}
