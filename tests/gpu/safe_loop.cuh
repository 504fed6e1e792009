// The loop of the vendor's guide, made safe by hand. It is the baseline for latency.
//
// The guide's loop holds a buffer the moment that it is noticed, and knows nothing of it. This one runs on one thread.
// Between two snapshots it copies the slot if there is a ring, and copies and resets the flags. A ready graph for each
// slot is the fastest way that we found.
#pragma once

#include "trial.cuh"

static __global__ void snapshot(unsigned *to, const volatile unsigned *words) { to[threadIdx.x] = words[16 * threadIdx.x]; }

static __global__ void copy_and_reset(int4 *entry, const int4 *slot, unsigned *to, unsigned *flags)
{
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    if (entry) entry[at] = slot[at];
    if (at < 4) {
        to[at] = flags[at];
        flags[at] = 1;
    }
}

class SafeLoop {
public:
    // Both slots, one after the other.
    char *slots;
    // The marker words are the words 0 and 16, and the flags begin at the word 1024.
    unsigned *words;

    SafeLoop(size_t bytes, bool has_ring) : bytes_(bytes)
    {
        CUDA(cudaMalloc(&slots, 2 * bytes));
        CUDA(cudaMalloc(&words, 8192));
        CUDA(cudaMemset(words, 0, 8192));
        CUDA(cudaMalloc(&ring_, RING_ENTRIES * bytes));
        CUDA(cudaMallocHost(&seen_, 4096));
        CUDA(cudaStreamCreateWithPriority(&queue_, cudaStreamNonBlocking, -5));
        CUDA(cudaEventCreateWithFlags(&done_, cudaEventDisableTiming));
        for (unsigned entry = 0; entry < RING_ENTRIES; entry++) graphs_[entry] = make_graph(entry, has_ring);
        CUDA(cudaDeviceSynchronize());
    }
    SafeLoop(const SafeLoop &) = delete;
    ~SafeLoop()
    {
        for (cudaGraphExec_t graph : graphs_) cudaGraphExecDestroy(graph);
        cudaEventDestroy(done_);
        cudaStreamDestroy(queue_);
        cudaFreeHost(seen_);
        cudaFree(ring_);
        cudaFree(words);
        cudaFree(slots);
    }

    // Copies the buffer with this marker, waits for that, and says whether the buffer is intact.
    bool verify(unsigned marker)
    {
        const unsigned slot = (marker - 1) % 2;
        CUDA(cudaGraphLaunch(graphs_[(marker - 1) % RING_ENTRIES], queue_));
        CUDA(cudaEventRecord(done_, queue_));
        while (cudaEventQuery(done_) == cudaErrorNotReady) continue;
        const unsigned *before = seen_, *after = seen_ + 32;
        return before[slot] == marker && before[!slot] == marker - 1 && after[slot] == marker && after[!slot] == marker - 1;
    }

    // The copy of the buffer with this marker.
    int16_t *samples(unsigned marker) const { return reinterpret_cast<int16_t *>(ring_ + (marker - 1) % RING_ENTRIES * bytes_); }

private:
    // An even number, so that each entry is always filled from the same slot.
    static constexpr unsigned RING_ENTRIES = 2;

    cudaGraphExec_t make_graph(unsigned entry, bool has_ring)
    {
        int4 *to = has_ring ? reinterpret_cast<int4 *>(ring_ + entry * bytes_) : nullptr;
        const int4 *from = reinterpret_cast<int4 *>(slots + entry % 2 * bytes_);
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        CUDA(cudaStreamBeginCapture(queue_, cudaStreamCaptureModeGlobal));
        snapshot<<<1, 2, 0, queue_>>>(seen_, words);
        copy_and_reset<<<has_ring ? bytes_ / 4096 : 1, 256, 0, queue_>>>(to, from, seen_ + 64, words + 1024);
        snapshot<<<1, 2, 0, queue_>>>(seen_ + 32, words);
        CUDA(cudaStreamEndCapture(queue_, &graph));
        CUDA(cudaGraphInstantiateWithFlags(&ready, graph, 0));
        CUDA(cudaGraphDestroy(graph));
        CUDA(cudaGraphLaunch(ready, queue_));
        return ready;
    }

    size_t bytes_;
    char *ring_;
    unsigned *seen_;
    cudaStream_t queue_;
    cudaEvent_t done_;
    cudaGraphExec_t graphs_[RING_ENTRIES];
};
