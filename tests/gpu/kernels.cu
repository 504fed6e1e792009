// The kernels against the best that we can write around cuFFT, and against a plain copy.
// Links: -lcufft
#include "trial.cuh"

#include <cufft.h>

constexpr int RECORDS = 16384, THREADS = 256, INPUTS = 4;

// A block for each record: its mean off, resampled, windowed and dispersed.
template <int N> static __global__ void before_fft(const int16_t *samples, const float2 *curve, const float2 *weights, float2 *out)
{
    __shared__ __align__(16) int16_t record[N + 8];
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    int sum = 0;
    for (int i = threadIdx.x; i < N / 4; i += THREADS) {
        short4 four = reinterpret_cast<const short4 *>(samples + size_t(blockIdx.x) * N)[i];
        reinterpret_cast<short4 *>(record)[i] = four;
        sum += four.x + four.y + four.z + four.w;
    }
    for (int apart = 16; apart; apart /= 2) sum += __shfl_xor_sync(~0u, sum, apart);
    if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);
    __syncthreads();
    int whole = total / N;
    float fraction = float(total - whole * N) / N;
    for (int i = threadIdx.x; i < N; i += THREADS) {
        float2 at = curve[i], weight = weights[i];
        int a = record[int(at.x)], b = record[int(at.x) + 1];
        float value = (a - whole) + (at.y * (b - a) - fraction);
        out[size_t(blockIdx.x) * N + i] = make_float2(value * weight.x, value * weight.y);
    }
}

template <int N> static __global__ void after_fft(const float4 *bins, float2 *out)
{
    for (int i = threadIdx.x; i < N / 4; i += THREADS) {
        float4 two = bins[size_t(blockIdx.x) * (N / 2) + i];
        out[size_t(blockIdx.x) * (N / 4) + i] = make_float2(fmaxf(3.0103f * __log2f(two.x * two.x + two.y * two.y), -200),
                                                            fmaxf(3.0103f * __log2f(two.z * two.z + two.w * two.w), -200));
    }
}

template <class T> static T *on_device(const std::vector<T> &values)
{
    T *memory;
    CUDA(cudaMalloc(&memory, values.size() * sizeof(T)));
    CUDA(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return memory;
}

// Records a second.
template <int N> static double cufft_chain()
{
    std::vector<int16_t> noise(size_t(INPUTS) * RECORDS * N);
    for (size_t i = 0; i < noise.size(); i++) noise[i] = int16_t(i * i * 0x9e3779b97f4a7c15ull >> 48);
    std::vector<float2> curve(N), weights(N);
    for (int i = 0; i < N; i++) {
        float x = float(i) / (N - 1), at = (N - 2) * (0.9f * x + 0.1f * x * x);
        curve[i] = make_float2(floorf(at), at - floorf(at));
        weights[i] = make_float2(sinf(3.14f * x) * cosf(30 * x * x), sinf(3.14f * x) * sinf(30 * x * x));
    }
    int16_t *samples = on_device(noise);
    float2 *tables[] = {on_device(curve), on_device(weights)}, *work, *out;
    CUDA(cudaMalloc(&work, sizeof(float2) * RECORDS * N));
    CUDA(cudaMalloc(&out, sizeof(float2) * RECORDS * N / 4));
    cufftHandle plan;
    if (cufftPlan1d(&plan, N, CUFFT_C2C, RECORDS)) throw std::runtime_error("cufftPlan1d");
    double best = 0;
    for (int round = 0; round < 4; round++) {
        double began = now();
        for (int i = 0; i < 100; i++) {
            before_fft<N><<<RECORDS, THREADS>>>(samples + size_t(i % INPUTS) * RECORDS * N, tables[0], tables[1], work);
            if (cufftExecC2C(plan, work, work, CUFFT_FORWARD)) throw std::runtime_error("cufftExecC2C");
            after_fft<N><<<RECORDS, THREADS>>>(reinterpret_cast<float4 *>(work), out);
        }
        CUDA(cudaDeviceSynchronize());
        best = std::max(best, 100.0 * RECORDS / (now() - began));
    }
    cufftDestroy(plan);
    for (void *memory : std::initializer_list<void *>{samples, tables[0], tables[1], work, out}) CUDA(cudaFree(memory));
    return best;
}

// What `gpustream bench --kernels` measures.
struct Ours {
    double records, of_copy;

    Ours(const std::string &device, const std::string &process, int length)
    {
        std::string command = "gpustream bench --kernels --json --nof-lines-buf 16 --nof-rec-line 1024 --device " + device + " --process " + process
                              + " --record-len " + std::to_string(length) + " --background mean --dispersion-poly 0,0,30 --resample-poly 0,"
                              + std::to_string(0.9 * (length - 2)) + "," + std::to_string(0.1 * (length - 2));
        FILE *output = popen(command.c_str(), "r");
        double moved, copy;
        int read = std::fscanf(output, "{\"bytes_moved_per_second\":%lf,\"copy_bytes_moved_per_second\":%lf,\"records_per_second\":%lf", &moved, &copy, &records);
        if (pclose(output) || read != 3) throw std::runtime_error(command);
        of_copy = moved / copy;
    }
};

template <int N> static void spectrum_of(double least)
{
    Ours cuda("cuda", "spectrum", N), opencl("opencl", "spectrum", N);
    double chain = cufft_chain<N>();
    report(cuda.records >= least * chain && opencl.records >= 0.6 * cuda.records && (N != 2048 || cuda.of_copy >= 0.6),
           "kernels, spectrum of %d: %.1f M records/s, %.2f times the cuFFT chain (%.1f), %.2f of a plain copy; OpenCL %.2f of CUDA", N,
           cuda.records / 1e6, cuda.records / chain, chain / 1e6, cuda.of_copy, opencl.records / cuda.records);
}

static void kernels(double)
{
    spectrum_of<1024>(3);
    spectrum_of<2048>(4);
    spectrum_of<4096>(3);
    for (const char *process : {"levels", "average"}) {
        Ours cuda("cuda", process, 2048), opencl("opencl", process, 2048);
        report(cuda.of_copy >= 0.8 && opencl.records >= 0.6 * cuda.records, "kernels, %s: %.0f GB/s, %.2f of the memory's bandwidth; OpenCL %.2f of CUDA",
               process, cuda.records * 4096 / 1e9, cuda.of_copy, opencl.records / cuda.records);
    }
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"kernels", kernels}};
    return run_trials(trials, argc, argv);
}
