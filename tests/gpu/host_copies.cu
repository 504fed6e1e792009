// Reads to the host and pushes from it, with each kind of memory, against the bare copy.
#include "trial.cuh"

#include <future>

enum class MemoryKind { Allocated, Registered, Ordinary };

static const char *name_of(MemoryKind kind)
{
    return kind == MemoryKind::Allocated ? "allocated" : kind == MemoryKind::Registered ? "registered" : "ordinary";
}

// Several buffers' worth of host memory. They are used in turn, so that the processor's caches do not hold them.
class HostBuffers {
public:
    HostBuffers(gpustream::Stream &stream, MemoryKind kind, size_t bytes) : stream_(stream), kind_(kind), samples_(bytes / 2), count_(TOTAL_BYTES / bytes)
    {
        if (kind == MemoryKind::Allocated) {
            start_ = stream.alloc_pinned<int16_t>(TOTAL_BYTES / 2);
            return;
        }
        own_.resize(TOTAL_BYTES / 2);
        start_ = own_.data();
        if (kind == MemoryKind::Registered) stream.register_pinned(own_);
    }
    HostBuffers(const HostBuffers &) = delete;
    ~HostBuffers()
    {
        if (kind_ != MemoryKind::Ordinary) stream_.free_pinned(start_);
    }

    size_t count() const { return count_; }
    int16_t *operator[](size_t number) const { return start_ + number % count_ * samples_; }

private:
    static constexpr size_t TOTAL_BYTES = 256 * MiB;

    gpustream::Stream &stream_;
    MemoryKind kind_;
    size_t samples_, count_;
    std::vector<int16_t> own_;
    int16_t *start_;
};

// Bytes a second of nothing but copies between the GPU and the same 256 MiB of pinned memory, each of which is waited for.
static double bare_blocking_copy(size_t bytes, cudaMemcpyKind direction, double seconds)
{
    constexpr size_t TOTAL_BYTES = 256 * MiB;
    char *host, *device;
    cudaStream_t queue;
    CUDA(cudaMallocHost(&host, TOTAL_BYTES));
    CUDA(cudaMalloc(&device, bytes));
    CUDA(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
    for (size_t i = 0; i < TOTAL_BYTES; i++) host[i] = char(i * 7 + i / 251);
    CUDA(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    size_t copied = 0;
    const double began = now();
    for (; now() - began < seconds; copied += bytes) {
        char *part = host + copied % TOTAL_BYTES;
        if (direction == cudaMemcpyHostToDevice) CUDA(cudaMemcpyAsync(device, part, bytes, direction, queue));
        else CUDA(cudaMemcpyAsync(part, device, bytes, direction, queue));
        CUDA(cudaStreamSynchronize(queue));
    }
    const double rate = copied / (now() - began);
    CUDA(cudaStreamDestroy(queue));
    CUDA(cudaFree(device));
    CUDA(cudaFreeHost(host));
    return rate;
}

// The goals are for buffers of 4 MiB or more, which is the default. Smaller ones are only measured.
static void report_rate(const char *name, MemoryKind kind, size_t bytes, double rate, double bare, unsigned long long wrong)
{
    const double goal = kind == MemoryKind::Ordinary ? 14e9 : 0.9 * bare;
    report((rate >= goal || bytes < 4 * MiB) && !wrong, "%s, %zu MiB, %s: %.1f GB/s, %.3f of the bare copy (%.1f); %llu wrong samples", name, bytes / MiB,
           name_of(kind), rate / 1e9, rate / bare, bare / 1e9, wrong);
}

constexpr size_t SIZES[] = {MiB, 4 * MiB, 16 * MiB, 64 * MiB};
constexpr MemoryKind KINDS[] = {MemoryKind::Allocated, MemoryKind::Registered, MemoryKind::Ordinary};

static void reads(double seconds)
{
    for (size_t bytes : SIZES) {
        const double bare = bare_blocking_copy(bytes, cudaMemcpyDeviceToHost, seconds);
        for (MemoryKind kind : KINDS) {
            gpustream::Stream stream(buffers_of(bytes).set("rate", 0).set("buffers", 1));
            HostBuffers memory(stream, kind, bytes);
            stream.start();
            for (auto &buffer : stream) {
                size_t count = 0;
                const double began = now();
                while (now() - began < seconds || count < memory.count()) (void)buffer.read_samples(memory[count++], bytes / 2);
                const double rate = count * bytes / (now() - began);
                unsigned long long wrong = 0;
                for (size_t number = 0; number < memory.count(); number++)
                    for (size_t i = 0; i < bytes / 2; i++) wrong += memory[number][i] != GPUSTREAM_SIM_SAMPLE(0, i);
                report_rate("reads", kind, bytes, rate, bare, wrong);
            }
        }
    }
}

static void pushes(double seconds)
{
    for (size_t bytes : SIZES) {
        const double bare = bare_blocking_copy(bytes, cudaMemcpyHostToDevice, seconds);
        for (MemoryKind kind : KINDS) {
            gpustream::Stream stream(buffers_of(bytes).set("source", "external"));
            HostBuffers memory(stream, kind, bytes);
            for (size_t number = 0; number < memory.count(); number++)
                for (size_t i = 0; i < bytes / 2; i++) memory[number][i] = GPUSTREAM_SIM_SAMPLE(number, i);
            Checker checker(bytes);
            stream.start();
            auto reader = std::async(std::launch::async, [&] {
                for (auto &buffer : stream.on(checker.queue)) checker.check(buffer.samples(), buffer->sequence % memory.count(), false);
            });
            size_t count = 0;
            uint64_t taken;
            const double began = now();
            while (now() - began < seconds)
                gpustream::check(gpustream_external_push(stream.handle(), memory[count++], bytes / 2, GPUSTREAM_FOREVER, &taken), stream.handle());
            gpustream_external_end(stream.handle());
            reader.get();
            const double rate = stream.get_int("buffers_delivered") * double(bytes) / (now() - began);
            report_rate("pushes", kind, bytes, rate, bare, checker.wrong());
        }
    }
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"reads", reads}, {"pushes", pushes}};
    return run_trials(trials, argc, argv);
}
