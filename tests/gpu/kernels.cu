// The stages against a chain of kernels around cuFFT, and against a plain copy.
// Links: -lcufft
#include "trial.cuh"

#include <cufft.h>

// A batch has about so many points. So many inputs are used in turn, so that no cache holds them.
constexpr size_t BATCH_POINTS = size_t(1) << 25;
constexpr int INPUTS = 4;
// One block of the chain takes at most so many points of one record.
constexpr int PIECE = 16384;

// The lines and records of a batch.
struct Batch {
    int lines, records_per_line;

    Batch(int length, int channels)
    {
        int records = int(BATCH_POINTS / length / channels);
        lines = records >= 256 ? 16 : 1;
        records_per_line = records / lines;
    }
};

// The sum of one block's piece of a record, which every thread of the block gets.
static __device__ long long sum_of_piece(const int16_t *record, int length)
{
    __shared__ unsigned long long total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    int sum = 0;
    int end = min(length, int(blockIdx.y + 1) * PIECE);
    for (int i = blockIdx.y * PIECE + threadIdx.x; i < end; i += blockDim.x) sum += record[i];
    for (int apart = 16; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
    if (threadIdx.x % 32 == 0) atomicAdd(&total, (unsigned long long)(long long)sum);
    __syncthreads();
    return (long long)total;
}

// Only records of more than one piece need this kernel.
static __global__ void sum_pieces(const int16_t *samples, int length, long long *sums)
{
    long long sum = sum_of_piece(samples + size_t(blockIdx.x) * length, length);
    if (threadIdx.x == 0) sums[blockIdx.x * gridDim.y + blockIdx.y] = sum;
}

// Takes off each record's mean, resamples it, and applies the window and the dispersion.
static __global__ void before_fft(const int16_t *samples, int length, const long long *sums, const float2 *curve,
                                  const float2 *weights, float2 *points)
{
    const int16_t *record = samples + size_t(blockIdx.x) * length;
    long long sum = 0;
    if (gridDim.y == 1) {
        sum = sum_of_piece(record, length);
    } else {
        for (unsigned piece = 0; piece < gridDim.y; piece++) sum += sums[blockIdx.x * gridDim.y + piece];
    }
    float mean = float(sum) / length;
    int end = min(length, int(blockIdx.y + 1) * PIECE);
    for (int i = blockIdx.y * PIECE + threadIdx.x; i < end; i += blockDim.x) {
        float2 position = curve[i];
        float2 weight = weights[i];
        float sample = record[int(position.x)];
        float value = sample - mean + position.y * (record[int(position.x) + 1] - sample);
        points[size_t(blockIdx.x) * length + i] = make_float2(value * weight.x, value * weight.y);
    }
}

// Gives the first half of the bins in decibels.
static __global__ void after_fft(const float2 *bins, int length, float *levels)
{
    int end = min(length / 2, int(blockIdx.y + 1) * (PIECE / 2));
    for (int i = blockIdx.y * (PIECE / 2) + threadIdx.x; i < end; i += blockDim.x) {
        float2 bin = bins[size_t(blockIdx.x) * length + i];
        levels[size_t(blockIdx.x) * (length / 2) + i] = 3.0103f * __log2f(bin.x * bin.x + bin.y * bin.y);
    }
}

// An array on the GPU.
template <class T> struct OnDevice {
    T *items;

    explicit OnDevice(size_t count) { CUDA(cudaMalloc(&items, count * sizeof(T))); }
    explicit OnDevice(const std::vector<T> &values) : OnDevice(values.size())
    {
        CUDA(cudaMemcpy(items, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    }
    OnDevice(const OnDevice &) = delete;
    ~OnDevice() { cudaFree(items); }
};

static const int16_t *noise()
{
    static const OnDevice<int16_t> samples([] {
        std::vector<int16_t> values(INPUTS * BATCH_POINTS);
        for (size_t i = 0; i < values.size(); i++) values[i] = int16_t(i * i * 0x9e3779b97f4a7c15ull >> 48);
        return values;
    }());
    return samples.items;
}

// The records a second of the chain, in its best round.
static double cufft_chain(int length)
{
    Batch batch(length, 1);
    int records = batch.lines * batch.records_per_line;
    std::vector<float2> curve(length), weights(length);
    for (int i = 0; i < length; i++) {
        double x = double(i) / (length - 1);
        double position = (length - 2) * (0.9 * x + 0.1 * x * x);
        curve[i] = make_float2(floor(position), position - floor(position));
        weights[i] = make_float2(sin(3.14 * x) * cos(30 * x * x), sin(3.14 * x) * sin(30 * x * x));
    }
    dim3 grid(records, (length + PIECE - 1) / PIECE);
    int threads = std::clamp(length / 128 * 32, 32, 256);
    OnDevice<float2> device_curve(curve), device_weights(weights), points(BATCH_POINTS);
    OnDevice<long long> sums(size_t(grid.x) * grid.y);
    OnDevice<float> levels(BATCH_POINTS / 2);
    cufftHandle plan;
    if (cufftPlan1d(&plan, length, CUFFT_C2C, records)) throw std::runtime_error("cufftPlan1d");

    const int batches = 20;
    double best = 0;
    for (int round = 0; round < 4; round++) {
        double began = now();
        for (int i = 0; i < batches; i++) {
            const int16_t *samples = noise() + i % INPUTS * BATCH_POINTS;
            if (grid.y > 1) sum_pieces<<<grid, threads>>>(samples, length, sums.items);
            before_fft<<<grid, threads>>>(samples, length, sums.items, device_curve.items, device_weights.items, points.items);
            if (cufftExecC2C(plan, points.items, points.items, CUFFT_FORWARD)) throw std::runtime_error("cufftExecC2C");
            after_fft<<<grid, threads>>>(points.items, length, levels.items);
        }
        CUDA(cudaDeviceSynchronize());
        best = std::max(best, double(batches) * records / (now() - began));
    }
    cufftDestroy(plan);
    return best;
}

// What the command prints with these arguments.
static std::string output_of(const std::string &arguments)
{
    std::string command = "gpustream " + arguments;
    FILE *pipe = popen(command.c_str(), "r");
    std::string output;
    for (int letter; (letter = fgetc(pipe)) != EOF;) output += char(letter);
    if (pclose(pipe)) throw std::runtime_error(command);
    return output;
}

// The number that follows the last `key` in some JSON.
static double number_in(const std::string &json, const std::string &key)
{
    size_t place = json.rfind('"' + key + "\":");
    if (place == std::string::npos) throw std::runtime_error("no " + key + " in " + json);
    return std::stod(json.substr(place + key.size() + 3));
}

// What `gpustream bench --kernels` measures for a batch.
static std::string bench(const std::string &device, int length, int channels, const std::string &flags)
{
    Batch batch(length, channels);
    return output_of("bench --kernels --json --device " + device + " --record-len " + std::to_string(length)
                     + " --stream-channels " + std::to_string(channels) + " --nof-lines-buf " + std::to_string(batch.lines)
                     + " --nof-rec-line " + std::to_string(batch.records_per_line) + " " + flags);
}

// The records a second of our spectrum.
static double our_spectrum(const std::string &device, int length, int channels, const std::string &flags)
{
    std::string background = flags.find("--background") == std::string::npos ? " --background mean" : "";
    std::string curve = std::to_string(0.9 * (length - 2)) + "," + std::to_string(0.1 * (length - 2));
    std::string spectrum = "--process spectrum --fft-len " + std::to_string(length) + " --dispersion-poly 0,0,30 --resample-poly 0," + curve;
    return number_in(bench(device, length, channels, spectrum + background + " " + flags), "records_per_second");
}

// Our spectrum must be `least` times as fast as the chain. It returns our records a second.
static double compare_spectrum(int length, double least, int channels = 1, const std::string &flags = "")
{
    double ours = our_spectrum("cuda", length, channels, flags);
    double chain = cufft_chain(length);
    report(ours >= least * chain, "spectrum of %d, %d channels %s: %.0f GB/s, %.2f times the cuFFT chain (goal %.1f)", length, channels,
           flags.c_str(), ours * length * 2 / 1e9, ours / chain, least);
    return ours;
}

// The last of these stages must move `least` of what a plain copy does.
static void compare_with_copy(const char *title, int length, int channels, const std::string &flags, double least)
{
    double cuda = number_in(bench("cuda", length, channels, flags), "fraction_of_copy");
    double opencl = number_in(bench("opencl", length, channels, flags), "fraction_of_copy");
    report(cuda >= least && opencl >= 0.6 * cuda, "%s, %d samples of %d channels: %.2f of a copy's bandwidth (goal %.1f); OpenCL %.2f", title,
           length, channels, cuda, least, opencl);
}

static void spectra(double)
{
    for (int length = 64; length <= 16384; length *= 2) {
        double cuda = compare_spectrum(length, 2.5);
        if (length > 4096) continue;
        double ratio = our_spectrum("opencl", length, 1, "") / cuda;
        report(ratio >= 0.6, "spectrum of %d: OpenCL %.2f of CUDA", length, ratio);
    }
    for (const char *flags : {"--spectrum-output u8", "--interpolation cubic", "--spectrum-output complex"}) {
        compare_spectrum(2048, 3.5, 1, flags);
    }
    compare_spectrum(2048, 3.5, 2);
    compare_spectrum(2048, 3, 2, "--spectrum-output u8 --interpolation cubic --background line");
    for (int length : {100, 1000, 1536, 2187, 2401, 6000, 10000, 14406, 15625, 16128}) compare_spectrum(length, 1.5);
    for (int length : {101, 1009, 1408, 2032, 4093, 16381, 20000, 32768, 65537, 130048, 1000000, 1048573, 1048576}) {
        compare_spectrum(length, 0.9);
    }
}

static void reductions(double)
{
    const std::string floats = "--set stage.a.kind=convert --set stage.a.to=magnitude ";
    auto reduce = [](const std::string &input, const std::string &op, const std::string &over) {
        return "--set stage.b.kind=reduce --set stage.b.input=" + input + " --set stage.b.op=" + op + " --set stage.b.over=" + over;
    };
    compare_with_copy("levels", 2048, 1, "--process levels", 0.7);
    compare_with_copy("average", 2048, 1, "--process average", 0.7);
    compare_with_copy("convert to floats", 2047, 1, floats, 0.7);
    compare_with_copy("convert to bytes", 2048, 2, floats + "--set stage.a.keep=1 --set stage.b.kind=convert --set stage.b.input=a --set stage.b.to=u8", 0.7);
    compare_with_copy("mean over sample", 2048, 1, reduce("samples", "mean", "sample"), 0.7);
    compare_with_copy("argmax over sample", 1000, 3, reduce("samples", "argmax", "sample"), 0.7);
    compare_with_copy("max over record", 2047, 1, reduce("samples", "max", "record"), 0.7);
    compare_with_copy("sum over line", 2048, 2, reduce("samples", "sum", "line"), 0.7);
    compare_with_copy("var of floats over record", 2048, 1, floats + reduce("a", "var", "record"), 0.7);
}

// B-scans with an en-face view, and levels and a user's kernel beside them, at twice the rate of an ADQ7.
static void pipeline(double seconds)
{
    const double rate = 14e9;
    const double buffer_bytes = 2.0 * 2048 * 528 * 4 * 2;
    std::string flags = "run --json --device cuda --rate " + std::to_string(rate) + " --buffers " + std::to_string(long(seconds * rate / buffer_bytes))
                        + " --nof-rec-line 528 --nof-lines-buf 4 --stream-channels 2";
    for (const char *key : {"fringes.kind=select", "fringes.channel=0", "fringes.record=8:520", "fringes.flip=odd", "bscan.kind=spectrum",
                            "bscan.input=fringes", "bscan.background=line", "bscan.keep=1", "enface.kind=reduce", "enface.input=bscan",
                            "enface.op=mean", "enface.over=bin", "levels.kind=levels", "above.kind=kernel", "above.shape=line,record",
                            "above.parameter_values=1000",
                            "above.code=int count = 0; for (int i = 0; i < n_sample; i++) count += in(line, record, i, 0) >= p[0]; return count;"}) {
        flags += std::string(" --set 'stage.") + key + "'";
    }
    std::string json = output_of(flags);
    double lost = number_in(json, "buffers_lost");
    report(lost == 0 && number_in(json, "rate_kept") == 1, "pipeline: five stages at 14 GB/s for %.0f s; %.0f of %.0f buffers lost", seconds, lost,
           number_in(json, "buffers_completed"));
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"spectra", spectra}, {"reductions", reductions}, {"pipeline", pipeline}};
    return run_trials(trials, argc, argv);
}
