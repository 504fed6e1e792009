/* Runs your own kernel on every buffer, with no wait on the host. The kernel finds each valid record's peak.
 *
 *   own_kernel [key=value ...]
 */
#include "check.h"
#include <gpustream/gpu_streaming_defines.h>

static void cuda(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
        exit(1);
    }
}

/* Each block handles one record of one line. */
__global__ void peak(const int16_t *samples, const uint32_t *valid, int record_len, int channels, int *highest)
{
    if (!GPUSTREAM_LINE_VALID(valid, blockIdx.y)) return;
    int mine = -32768;
    for (int sample = threadIdx.x; sample < record_len; sample += blockDim.x)
        mine = max(mine, GPUSTREAM_SAMPLE(samples, blockIdx.y, blockIdx.x, sample, 0, record_len, gridDim.x, channels));
    atomicMax(&highest[blockIdx.x], mine);
}

int main(int argc, char **argv)
{
    uint64_t config;
    check(gpustream_config_new(&config), 0);
    check(gpustream_config_set(config, "device", "cuda"), config);
    check(gpustream_config_set(config, "buffers", "100"), config);
    uint64_t stream = open_with_arguments(config, argc, argv);
    dim3 grid(get(stream, "nof_rec_line"), get(stream, "nof_lines_buf"));
    int record_len = get(stream, "record_len"), channels = get(stream, "stream_channels");

    /* Allocate before the start: an allocation stalls every thread's calls to the driver. */
    cudaStream_t queue;
    int *highest, first;
    cuda(cudaSetDevice(get(stream, "device_id")));
    cuda(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
    cuda(cudaMalloc(&highest, grid.x * sizeof *highest));
    cuda(cudaMemsetAsync(highest, 0x80, grid.x * sizeof *highest, queue));
    check(gpustream_start(stream), stream);

    gpustream_buffer buffer;
    while (check(gpustream_acquire_on(stream, GPUSTREAM_FOREVER, (uint64_t)queue, &buffer), stream) == GPUSTREAM_OK) {
        peak<<<grid, 128, 0, queue>>>((const int16_t *)buffer.samples, (const uint32_t *)buffer.valid, record_len, channels, highest);
        cuda(cudaGetLastError());
        /* The buffer's ring entry is not reused until the kernel has finished. */
        check(gpustream_release_on(buffer.handle, (uint64_t)queue), stream);
    }
    cuda(cudaMemcpyAsync(&first, highest, sizeof first, cudaMemcpyDeviceToHost, queue));
    cuda(cudaStreamSynchronize(queue));
    printf("record 0 peaked at %d in %d buffers; %d lost\n", first, (int)get(stream, "buffers_delivered"), (int)get(stream, "buffers_lost"));
    check(gpustream_close(stream), 0);
    cuda(cudaFree(highest));
    cuda(cudaStreamDestroy(queue));
}
