// The opencl device against a bare OpenCL copy loop, on the same GPU.
// Links: -l:libOpenCL.so.1
#include "trial.cuh"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

constexpr size_t BYTES = 16 * MiB;

static void cl(cl_int status)
{
    if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

static double bare_opencl_copy(cl_context context, cl_device_id device, double seconds)
{
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_mem pinned = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, BYTES, nullptr, nullptr), slots[2];
    for (cl_mem &slot : slots) slot = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, nullptr, nullptr);
    cl_int status;
    char *host = static_cast<char *>(clEnqueueMapBuffer(queue, pinned, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, nullptr, nullptr, &status));
    cl(status);
    for (size_t i = 0; i < BYTES; i++) host[i] = char(i * 7 + i / 251);
    for (cl_mem slot : slots) cl(clEnqueueWriteBuffer(queue, slot, CL_TRUE, 0, BYTES, host, 0, nullptr, nullptr));
    size_t copies = 0;
    double began = now();
    while (now() - began < seconds) {
        for (int i = 0; i < 128; i++) cl(clEnqueueWriteBuffer(queue, slots[copies++ % 2], CL_FALSE, 0, BYTES, host, 0, nullptr, nullptr));
        cl(clFinish(queue));
    }
    double rate = copies * BYTES / (now() - began);
    cl(clEnqueueUnmapMemObject(queue, pinned, host, 0, nullptr, nullptr));
    cl(clFinish(queue));
    for (cl_mem memory : {pinned, slots[0], slots[1]}) cl(clReleaseMemObject(memory));
    cl(clReleaseCommandQueue(queue));
    return rate;
}

// A second reader reads back and checks a few buffers a second.
static void opencl(double seconds)
{
    gpustream::Stream stream(buffers_of(BYTES).set("device", "opencl").set("rate", "max").set("ring_buffers", 16));
    auto context = reinterpret_cast<cl_context>(stream.get_int("context"));
    auto device = reinterpret_cast<cl_device_id>(stream.get_int("device_id"));
    gpustream::Reader sampler = stream.add_reader(GPUSTREAM_READER_NEWEST, 3);
    double before = bare_opencl_copy(context, device, seconds / 4);
    long long wrong = 0, checked = 0;
    stream.start();
    double began = now();
    std::thread checker([&] {
        std::vector<int16_t> samples;
        for (auto &buffer : sampler) {
            checked += buffer.read_samples(samples);
            for (size_t i = 0; i < samples.size(); i++) wrong += samples[i] != GPUSTREAM_SIM_SAMPLE(buffer->sequence, i);
            rest(0.2);
        }
    });
    while (now() - began < seconds) stream.acquire(10);
    stream.stop();
    double rate = stream.get_int("buffers_delivered") * double(BYTES) / (now() - began);
    checker.join();
    double bare = (before + bare_opencl_copy(context, device, seconds / 4)) / 2;
    report(rate >= 0.9 * bare && checked && !wrong, "opencl: %.2f GB/s, %.3f of the bare OpenCL copy (%.2f); %d of %d lost; %lld wrong samples in %lld buffers",
           rate / 1e9, rate / bare, bare / 1e9, int(stream.get_int("buffers_lost")), int(stream.get_int("buffers_completed")), wrong, checked);
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"opencl", opencl}};
    return run_trials(trials, argc, argv);
}
