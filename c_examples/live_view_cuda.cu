// A CUDA worker that sums every buffer's first record, with a live view beside it.
#include "live_view.hpp"

static void cuda(cudaError_t error)
{
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

__global__ void accumulate(const int16_t *samples, const uint32_t *valid, int *sums)
{
    int sample = blockIdx.x * blockDim.x + threadIdx.x;
    if (valid[0]) sums[sample] += samples[sample];
}

int main()
try {
    constexpr int record_len = 2048;
    gpustream::Stream stream(gpustream::Config().set("device", "cuda").set("record_len", record_len).set("buffers", 50));
    cudaStream_t queue;
    int *sums, first;
    cuda(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
    cuda(cudaMalloc(&sums, record_len * sizeof *sums));
    cuda(cudaMemsetAsync(sums, 0, record_len * sizeof *sums, queue));

    run_with_view(stream, [&] {
        for (auto &buffer : stream.on(queue)) {
            accumulate<<<record_len / 256, 256, 0, queue>>>(buffer.samples(), buffer.valid(), sums);
            cuda(cudaGetLastError());
        }
    });
    cuda(cudaMemcpyAsync(&first, sums, sizeof first, cudaMemcpyDeviceToHost, queue));
    cuda(cudaStreamSynchronize(queue));
    std::printf("sample 0 sums to %d\n", first);
    cuda(cudaFree(sums));
    cuda(cudaStreamDestroy(queue));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
