// The kernels of the CUDA backend itself.
#include "../interleave.cl"

// One step of a chain, which `Step` in ../step.rs describes.
typedef unsigned long long u64;

// The same fields as `StepArguments` in step_arguments.rs, which explains them.
struct Step {
    short *copy_to;
    const short *copy_from;
    u64 copy_bytes;
    unsigned *download_to;
    volatile unsigned *download_from;
    u64 download_words;
    unsigned *keep_at;
    u64 refills;
    u64 refill_value;
    const unsigned *condition_word;
    u64 condition_value;
    unsigned *override_word;
    unsigned *override_saved;
    u64 override_value;
    u64 override_ends;
};

// Each thread copies 16 bytes. The first threads also copy the samples that are left over after the last 16 bytes.
__device__ void copy(const Step &step, u64 thread)
{
    const u64 vectors = step.copy_bytes / 16;
    if (thread < vectors) ((int4 *)step.copy_to)[thread] = ((const int4 *)step.copy_from)[thread];
    const u64 left_over = vectors * 8 + thread;
    if (left_over < step.copy_bytes / 2) step.copy_to[left_over] = step.copy_from[left_over];
}

// Each thread downloads one word. It reads the word once, so the host and `keep_at` get the same value.
__device__ void download(const Step &step, u64 thread)
{
    if (thread >= step.download_words) return;
    const unsigned word = step.download_from[thread];
    step.download_to[thread] = word;
    if (step.keep_at) step.keep_at[thread] = word;
    if (step.refills) step.download_from[thread] = (unsigned)step.refill_value;
}

// Both operations are atomic, so that a value which a card writes at the same moment is never lost.
__device__ void override_word(const Step &step)
{
    const unsigned value = (unsigned)step.override_value;
    if (step.override_ends) {
        atomicCAS(step.override_word, value, *step.override_saved);
        return;
    }
    const unsigned former = atomicExch(step.override_word, value);
    if (former != value) *step.override_saved = former;
}

extern "C" __global__ __launch_bounds__(256) void chain_step(const Step step)
{
    if (step.condition_word && *step.condition_word != (unsigned)step.condition_value) return;
    const u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    copy(step, thread);
    download(step, thread);
    if (step.override_word && thread == 0) override_word(step);
}
