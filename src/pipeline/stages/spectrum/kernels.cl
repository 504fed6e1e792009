// The whole spectrum in one kernel: the background, the resampling, the weights, the FFT and the output.
// An item is one channel of one record, and each group takes items in turn.
//
// With FFT_LEN defined, this file gives the two kernels that are tuned for that length, `spectrum_fused` and
// `spectrum_plain`. With ANY_LENGTH defined, it gives `spectrum_any`, which serves all other cases.

// The values of `background` and of `output`. `Background` and `SpectrumOutput` have the same numbers in Rust.
enum { NO_BACKGROUND, OWN_MEAN, LINE_MEAN, GIVEN };
enum { DECIBELS, MAGNITUDE, COMPLEX, DISPLAY };

// All three kernels take these parameters.
//   curve        For each point, a sample's index and the bits of the fraction beyond that sample.
//   weights      For each point, the window times the dispersion's factor. They are padded with zeros.
//   twiddles     twiddles[n] is exp(-2 pi i n / fft_len).
//   backgrounds  For each sample, an integer and a fraction. With LINE_MEAN, each line has a record of its own.
//   workspace    2 * fft_len complex numbers for each group. Only `spectrum_any` uses it.
#define PARAMETERS                                                                                          \
    uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL float *result, IN(int2) curve,        \
        IN(float2) weights, IN(float2) twiddles, IN(float2) backgrounds, GLOBAL float2 *workspace,          \
        uint record_len, uint records, uint channels, uint fft_len, uint background, uint cubic,            \
        uint output, uint first_bin, uint bins, float display_floor, float display_gain

FUNCTION float2 plus(float2 a, float2 b) { return PAIR(a.x + b.x, a.y + b.y); }
FUNCTION float2 minus(float2 a, float2 b) { return PAIR(a.x - b.x, a.y - b.y); }

// The Catmull-Rom spline at `t` between b and c, minus b. Differences are taken first, so that an offset costs no digits.
FUNCTION float cubic_rise(float a, float b, float c, float d, float t)
{
    float before = a - b;
    float next = c - b;
    float after = d - b;
    return 0.5f * t * (next - before + t * (2 * before + 4 * next - after + t * (after - before - 3 * next)));
}

// The factor is 10 log10(2).
FUNCTION float decibels(float2 bin) { return fmax(3.01029996f * LOG2(bin.x * bin.x + bin.y * bin.y), -200.0f); }

// Writes one bin in the form that `output` names. The bins of an invalid line are NaN, or 0 as bytes.
FUNCTION void write_bin(GLOBAL float *result, u64 at, float2 bin, uint valid, uint output, float display_floor,
                        float display_gain)
{
    if (output == DISPLAY) {
        ((GLOBAL uchar *)result)[at] =
            valid ? (uchar)fmin(fmax((decibels(bin) - display_floor) * display_gain + 0.5f, 0.0f), 255.0f) : 0;
    } else if (output == COMPLEX) {
        ((GLOBAL float2 *)result)[at] = valid ? bin : PAIR(NOT_A_NUMBER, NOT_A_NUMBER);
    } else {
        result[at] = !valid               ? NOT_A_NUMBER
                     : output == DECIBELS ? decibels(bin)
                                          : sqrt(bin.x * bin.x + bin.y * bin.y);
    }
}

#ifdef ANY_LENGTH

FUNCTION float2 times(float2 a, float2 b) { return PAIR(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// A radix-2 FFT in a workspace in device memory, so that it needs no more of a device than the least that OpenCL promises.
KERNEL(THREADS, 4) spectrum_any(PARAMETERS)
{
    SHARED i64 sums[THREADS];
    GLOBAL float2 *space = workspace + (u64)GROUP * 2 * fft_len;
    for (uint done = GROUP; done < count; done += GROUPS) {
        uint item = first + done;
        uint record = item / channels;
        uint line = record / records;
        uint last_sample = record_len - 1;
        IN(short) input = samples + (u64)record * record_len * channels + item % channels;

        // Find the record's mean, as an integer and a fraction. It stays 0 unless the background is OWN_MEAN.
        i64 sum = 0;
        for (uint n = THREAD; n < record_len && background == OWN_MEAN; n += THREADS) sum += input[(u64)n * channels];
        sums[THREAD] = sum;
        BARRIER();
        for (uint stride = THREADS / 2; stride; stride /= 2) {
            if (THREAD < stride) sums[THREAD] += sums[THREAD + stride];
            BARRIER();
        }
        i64 whole = (i64)rint((float)sums[0] / record_len);
        float2 mean = PAIR((float)whole, (float)(sums[0] - whole * record_len) / record_len);

        // Take off the background, resample, and apply the weights.
        IN(float2) background_record =
            backgrounds + (background == LINE_MEAN ? (u64)line * record_len * channels : 0) + item % channels;
        for (uint n = THREAD; n < fft_len; n += THREADS) {
            float near[4];
            float t = AS_FLOAT(curve[n].y);
            UNROLL for (int k = 0; k < 4; k++) {
                u64 at = (u64)min((uint)max(curve[n].x + k - 1, 0), last_sample) * channels;
                float2 offset = background >= LINE_MEAN ? background_record[at] : mean;
                near[k] = (input[at] - offset.x) - offset.y;
            }
            float value = near[1] + (cubic ? cubic_rise(near[0], near[1], near[2], near[3], t) : t * (near[2] - near[1]));
            space[n] = PAIR(value * weights[n].x, value * weights[n].y);
        }
        BARRIER();

        // Each pass reads the half of the workspace that begins at `from`, and writes the other half.
        uint from = 0;
        for (uint span = 1; span < fft_len; span *= 2, from ^= fft_len) {
            for (uint n = THREAD; n < fft_len / 2; n += THREADS) {
                uint k = n & (span - 1);
                uint to = (from ^ fft_len) + 2 * n - k;
                float2 a = space[from + n];
                float2 b = times(space[from + n + fft_len / 2], twiddles[k * (fft_len / 2 / span)]);
                space[to] = plus(a, b);
                space[to + span] = minus(a, b);
            }
            BARRIER();
        }

        for (uint bin = THREAD; bin < bins; bin += THREADS) {
            write_bin(result, (u64)item * bins + bin, space[from + first_bin + bin], valid[line], output, display_floor,
                      display_gain);
        }
    }
}

#else

// The FFT has three passes, of radix 16, 16 and LAST_RADIX. Each thread keeps 16 points in registers, and the threads
// exchange them through 16 rows in local memory. The second pass works in place, which saves a barrier.
#define LAST_RADIX (FFT_LEN / 256)
#define GROUP_SIZE (FFT_LEN / 16)
// A row is two points longer than the group has threads. Two columns of eight rows then fall into different banks,
// whether 16 threads take them one point at a time, as in the second pass, or 8 threads two at a time, as in the last.
#define PITCH (GROUP_SIZE + 2)
// The number of transforms that each thread does in the last pass.
#define LAST_RUNS (16 / LAST_RADIX)

// The lowest log2(length) bits of k, in reverse order.
#define REVERSED(k, length) ((((k) & 1) * 8 + ((k) & 2) * 2 + ((k) & 4) / 2 + ((k) & 8) / 8) * (length) / 16)

// Transforms up to 16 points in place. It leaves the sum of v[n] * (w * exp(-2 pi i k / length))^n in
// v[REVERSED(k, length)]. The twiddle factor w between two passes thus costs nothing: it is part of the butterflies'
// `factors`, which come from `load_factors`. In the first pass, w is 1.
FUNCTION void transform(float2 *v, const int length, const float2 *factors, const bool is_first_pass)
{
    UNROLL for (int stage = 0; stage < 4; stage++) {
        UNROLL for (int i = 0; i < 8; i++) {
            const int half_size = 1 << stage;
            const int quarter = (half_size + 1) / 2;
            const int stride = length / 2 / half_size;
            const int k = i % half_size;
            if (stride == 0 || i >= length / 2) continue;
            float2 *pair = v + i / half_size + 2 * stride * REVERSED(k, half_size);
            float2 a = pair[0];
            float2 b = pair[stride];
            const float2 factor = factors[half_size / 2 + k % quarter];
            // The factors of the second quarter are those of the first times -i.
            if (k >= quarter) b = PAIR(b.y, -b.x);
            if (is_first_pass && k % quarter == 0) {
                // The factor is 1.
                pair[0] = plus(a, b);
                pair[stride] = minus(a, b);
            } else {
                // These are a + factor * b, and a - factor * b as 2 a minus the first.
                pair[0] = PAIR(MAD(factor.x, b.x, MAD(-factor.y, b.y, a.x)), MAD(factor.x, b.y, MAD(factor.y, b.x, a.y)));
                pair[stride] = PAIR(MAD(2.0f, a.x, -pair[0].x), MAD(2.0f, a.y, -pair[0].y));
            }
        }
    }
}

// Loads the length / 2 factors of a transform whose twiddle factor is `twiddles[w]`.
FUNCTION void load_factors(float2 *to, const int length, IN(float2) twiddles, uint w)
{
    UNROLL for (int i = 0; i < length / 2; i++) {
        // The size of the transforms in the stage that uses factor i.
        const int size = i < 1 ? 2 : i < 2 ? 4 : i < 4 ? 8 : 16;
        to[i] = twiddles[w * (length / size) + (i - size / 4) * (FFT_LEN / size)];
    }
}

// The constants that a thread keeps in registers for its three passes.
typedef struct {
    float2 weights[16];
    float2 second_factors[8];
    float2 last_factors[8];
} Constants;

// Loads this thread's constants, with its weights multiplied by `gain`.
FUNCTION void load_constants(Constants *constants, IN(float2) weights, IN(float2) twiddles, float gain)
{
    UNROLL for (uint i = 0; i < 16; i++) {
        constants->weights[i] = PAIR(weights[i * GROUP_SIZE + THREAD].x * gain, weights[i * GROUP_SIZE + THREAD].y * gain);
    }
    load_factors(constants->second_factors, 16, twiddles, THREAD / 2 % 16 * LAST_RADIX);
    UNROLL for (uint run = 0; run < LAST_RUNS; run++) {
        load_factors(constants->last_factors + run * LAST_RADIX / 2, LAST_RADIX, twiddles, THREAD + run * GROUP_SIZE);
    }
}

// Applies the weights to this thread's 16 points, transforms them, and stores them as one column of the rows.
FUNCTION void first_pass(LOCAL float2 *rows, const float *points, const Constants *constants)
{
    const float2 one = PAIR(1.0f, 0.0f);
    const float2 eighth_turn = PAIR(0.707106781f, -0.707106781f);
    const float2 factors[8] = {
        one, one, one, eighth_turn, one, PAIR(0.923879533f, -0.382683432f), eighth_turn, PAIR(0.382683432f, -0.923879533f)};
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i++) {
        v[i] = PAIR(points[i] * constants->weights[i].x, points[i] * constants->weights[i].y);
    }
    transform(v, 16, factors, true);
    UNROLL for (uint k = 0; k < 16; k++) rows[k * PITCH + THREAD] = v[REVERSED(k, 16)];
}

// Transforms 16 points of one row in place.
FUNCTION void second_pass(LOCAL float2 *rows, const Constants *constants)
{
    LOCAL float2 *points = rows + THREAD / 2 % 16 * PITCH + THREAD / 32 * 2 + THREAD % 2;
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i++) v[i] = points[i * LAST_RADIX];
    transform(v, 16, constants->second_factors, false);
    UNROLL for (uint k = 0; k < 16; k++) points[k * LAST_RADIX] = v[REVERSED(k, 16)];
}

#define BIN_OFFSET(i) ((i) % LAST_RUNS * GROUP_SIZE + (i) / LAST_RUNS * 256)

// Gives this thread's 8 bins of the spectrum's first half. `thread_bins[i]` is bin THREAD + BIN_OFFSET(i).
FUNCTION void last_pass(LOCAL const float2 *rows, float2 *thread_bins, const Constants *constants)
{
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i += 2) {
        float4 two_points = *(LOCAL const float4 *)(rows + THREAD % 16 * PITCH
                                                    + (THREAD / 16 + i / LAST_RADIX * LAST_RADIX) * LAST_RADIX + i % LAST_RADIX);
        v[i] = PAIR(two_points.x, two_points.y);
        v[i + 1] = PAIR(two_points.z, two_points.w);
    }
    UNROLL for (uint run = 0; run < LAST_RUNS; run++) {
        transform(v + run * LAST_RADIX, LAST_RADIX, constants->last_factors + run * LAST_RADIX / 2, false);
    }
    UNROLL for (uint i = 0; i < 8; i++) thread_bins[i] = v[i % LAST_RUNS * LAST_RADIX + REVERSED(i / LAST_RUNS, LAST_RADIX)];
}

// The tuned kernel for any record of 2 to FFT_LEN samples.
KERNEL(GROUP_SIZE, 512 / GROUP_SIZE) spectrum_fused(PARAMETERS)
{
    // The rows are declared as float4, to align them for the last pass.
    SHARED float4 pairs[8 * PITCH];
    SHARED int sum;
    LOCAL float2 *rows = (LOCAL float2 *)pairs;
    const uint thread = THREAD;
    if (thread == 0) sum = 0;
    // Until the first pass, the memory of the rows holds the record's samples.
    LOCAL float *record = (LOCAL float *)rows;
    Constants constants;
    load_constants(&constants, weights, twiddles, 1.0f);

    for (uint item = first + GROUP; item - first < count; item += GROUPS) {
        const uint channel = item & (channels - 1);
        const uint line = item / (records * channels);
        const uint last_sample = record_len - 1;
        IN(short) input = samples + (u64)(item - channel) * record_len + channel;
        IN(float2) background_record =
            backgrounds + (background == LINE_MEAN ? (u64)line * record_len * channels : 0) + channel;

        // Load the record, sum it, and take off a background that is a record.
        int raw[16];
        int thread_sum = 0;
        UNROLL for (uint i = 0; i < 16; i++) {
            raw[i] = i * GROUP_SIZE + thread <= last_sample ? input[(i * GROUP_SIZE + thread) * channels] : 0;
            thread_sum += raw[i];
        }
        BARRIER();
        UNROLL for (uint i = 0; i < 16; i++) {
            float2 offset = background >= LINE_MEAN && i * GROUP_SIZE + thread <= last_sample
                                ? background_record[(i * GROUP_SIZE + thread) * channels]
                                : PAIR(0.0f, 0.0f);
            record[i * GROUP_SIZE + thread] = (raw[i] - offset.x) - offset.y;
        }
        if (background == OWN_MEAN) LOCAL_ADD(&sum, thread_sum);
        BARRIER();

        // Resample, and take off the record's mean. That mean is 0 unless the background is OWN_MEAN.
        const float mean_whole = rint((float)sum / record_len);
        const float mean_fraction = (float)(sum - (int)mean_whole * (int)record_len) / record_len;
        float points[16];
        UNROLL for (uint i = 0; i < 16; i++) {
            int2 at = curve[i * GROUP_SIZE + thread];
            float b = record[at.x];
            float c = record[at.x + 1];
            float rise = AS_FLOAT(at.y) * (c - b);
            if (cubic) {
                rise = cubic_rise(record[max(at.x - 1, 0)], b, c, record[min(at.x + 2, (int)last_sample)], AS_FLOAT(at.y));
            }
            points[i] = (b - mean_whole) + (rise - mean_fraction);
        }
        BARRIER();

        first_pass(rows, points, &constants);
        if (thread == 0) sum = 0;
        BARRIER();
        second_pass(rows, &constants);
        BARRIER();
        float2 thread_bins[8];
        last_pass(rows, thread_bins, &constants);
        UNROLL for (uint i = 0; i < 8; i++) {
            // A bin below `first_bin` wraps around to a large number, and is left out too.
            uint bin = thread + BIN_OFFSET(i) - first_bin;
            if (bin < bins) {
                write_bin(result, (u64)item * bins + bin, thread_bins[i], valid[line], output, display_floor, display_gain);
            }
        }
    }
}

// Loads this thread's two vectors of a record. A vector beyond the record's end is zero.
FUNCTION void load_vectors(int4 *raw, IN(short) samples, uint item, uint record_len)
{
    IN(int4) input = (GLOBAL const int4 *)(samples + (u64)item * record_len) + THREAD;
    const int4 zeros = {0, 0, 0, 0};
    UNROLL for (uint i = 0; i < 2; i++) raw[i] = (i * GROUP_SIZE + THREAD) * 8 < record_len ? input[i * GROUP_SIZE] : zeros;
}

FUNCTION int sum_of_halves(int pair) { return (short)pair + (pair >> 16); }

// The fastest kernel, for the usual case: one channel of a multiple of 8 samples, no background but the record's own
// mean, linear interpolation, and all bins in decibels.
//
// The record stays in 16 bits in local memory, so that no curve up to a slope of 2 causes bank conflicts. The tables stay
// in registers, since loading them would compete with the passes for the L1 cache's bandwidth.
KERNEL(GROUP_SIZE, 384 / GROUP_SIZE) spectrum_plain(PARAMETERS)
{
    // The rows are declared as float4, to align them for the last pass.
    SHARED float4 pairs[8 * PITCH];
    SHARED int sum;
    LOCAL float2 *rows = (LOCAL float2 *)pairs;
    const uint thread = THREAD;
    if (thread == 0) sum = 0;
    SHARED int4 vectors[2 * GROUP_SIZE];
    LOCAL const short *record = (LOCAL const short *)vectors;

    // The line is advanced by these steps, which saves a division for each item.
    const uint line_step = GROUPS / records;
    const uint record_step = GROUPS % records;
    // A sample minus the mean is an exact integer once it is multiplied by the record's length. The weights undo that.
    const int scale = background == OWN_MEAN ? record_len : 1;
    const int subtracts_mean = background == OWN_MEAN;
    uint item = first + GROUP;
    uint line = item / records;
    uint record_in_line = item % records;

    int4 raw[2];
    load_vectors(raw, samples, item, record_len);
    Constants constants;
    load_constants(&constants, weights, twiddles, 1.0f / scale);
    int sample_before[16];
    float scaled_fraction[16];
    UNROLL for (uint i = 0; i < 16; i++) {
        sample_before[i] = curve[i * GROUP_SIZE + thread].x;
        scaled_fraction[i] = AS_FLOAT(curve[i * GROUP_SIZE + thread].y) * scale;
    }
    BARRIER();

    for (; item - first < count; item += GROUPS) {
        int thread_sum = 0;
        UNROLL for (uint i = 0; i < 2; i++) {
            vectors[i * GROUP_SIZE + thread] = raw[i];
            thread_sum += sum_of_halves(raw[i].x) + sum_of_halves(raw[i].y) + sum_of_halves(raw[i].z) + sum_of_halves(raw[i].w);
        }
        LOCAL_ADD(&sum, thread_sum);
        BARRIER();

        const int offset = -sum * subtracts_mean;
        float points[16];
        UNROLL for (uint i = 0; i < 16; i++) {
            int a = record[sample_before[i]];
            int b = record[sample_before[i] + 1];
            points[i] = (a * scale + offset) + scaled_fraction[i] * (b - a);
        }
        first_pass(rows, points, &constants);
        BARRIER();

        if (thread == 0) sum = 0;
        second_pass(rows, &constants);
        // The next item's samples are loaded while this one's last pass runs.
        load_vectors(raw, samples, min(item + GROUPS, first + count - 1), record_len);
        const uint is_valid = valid[line];
        BARRIER();

        float2 thread_bins[8];
        last_pass(rows, thread_bins, &constants);
        GLOBAL float *out = result + (u64)item * (FFT_LEN / 2) + thread;
        UNROLL for (uint i = 0; i < 8; i++) out[BIN_OFFSET(i)] = is_valid ? decibels(thread_bins[i]) : NOT_A_NUMBER;

        record_in_line += record_step;
        line += line_step + (record_in_line >= records);
        record_in_line -= record_in_line >= records ? records : 0;
    }
}

#endif
