// An OpenCL worker that sums every buffer's first record, in the stream's context, with a live view beside it.
#include "live_view.hpp"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static const char *source = R"(
kernel void accumulate(global const short *samples, global const uint *valid, global int *sums)
{
    if (valid[0]) sums[get_global_id(0)] += samples[get_global_id(0)];
})";

static void cl(cl_int status)
{
    if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

// Calls one of OpenCL's clCreate functions.
template <class Function, class... Arguments> static auto create(Function function, Arguments... arguments)
{
    cl_int status;
    auto object = function(arguments..., &status);
    cl(status);
    return object;
}

int main()
try {
    constexpr size_t record_len = 2048;
    gpustream::Stream stream(gpustream::Config().set("device", "opencl").set("record_len", record_len).set("buffers", 50));
    auto context = reinterpret_cast<cl_context>(stream.get_int("context"));
    auto device = reinterpret_cast<cl_device_id>(stream.get_int("device_id"));
    cl_command_queue queue = create(clCreateCommandQueue, context, device, 0);
    cl_program program = create(clCreateProgramWithSource, context, 1, &source, nullptr);
    cl(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    cl_kernel kernel = create(clCreateKernel, program, "accumulate");
    std::vector<cl_int> totals(record_len);
    cl_mem sums = create(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, record_len * sizeof(cl_int), totals.data());

    run_with_view(stream, [&] {
        for (auto &buffer : stream.on(queue)) {
            cl_mem arguments[] = {reinterpret_cast<cl_mem>(buffer->samples), reinterpret_cast<cl_mem>(buffer->valid), sums};
            for (cl_uint i = 0; i < 3; i++) cl(clSetKernelArg(kernel, i, sizeof(cl_mem), &arguments[i]));
            cl(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &record_len, nullptr, 0, nullptr, nullptr));
        }
    });
    cl(clEnqueueReadBuffer(queue, sums, CL_TRUE, 0, record_len * sizeof(cl_int), totals.data(), 0, nullptr, nullptr));
    std::printf("sample 0 sums to %d\n", totals[0]);
    cl(clReleaseMemObject(sums));
    cl(clReleaseKernel(kernel));
    cl(clReleaseProgram(program));
    cl(clReleaseCommandQueue(queue));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
