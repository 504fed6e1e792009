// The spectrum chain in one kernel. An item is one channel of one record, and each group takes items in turn.
//
// With FFT_LEN defined, this is the tuned kernel for that length. With ANY_LENGTH, it is the one for all other cases.

enum { NO_BACKGROUND, OWN_MEAN, OF_THE_LINE, GIVEN };
enum { DECIBELS, MAGNITUDE, COMPLEX, DISPLAY };

// `curve` holds each point's sample and the fraction beyond it, and `weights` its window times its dispersion, padded
// with zeros. A background is an integer and a fraction for each sample. `turns[n]` is exp(-2 pi i n / fft_len).
#define PARAMETERS                                                                                                      \
    uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL float *result, IN(int2) curve, IN(float2) weights, \
        IN(float2) turns, IN(float2) backgrounds, GLOBAL float2 *workspace, uint record_len, uint records, uint channels, \
        uint fft_len, uint background, uint cubic, uint output, uint first_bin, uint bins, float display_floor, float display_gain

#ifdef __CUDACC__
#define AS_FLOAT __int_as_float
#else
#define AS_FLOAT as_float
#endif

FUNCTION float2 plus(float2 a, float2 b) { return PAIR(a.x + b.x, a.y + b.y); }
FUNCTION float2 minus(float2 a, float2 b) { return PAIR(a.x - b.x, a.y - b.y); }

// Catmull-Rom between b and c, less b. Differences come first, so that an offset costs no digits.
FUNCTION float cubic_rise(float a, float b, float c, float d, float t)
{
    float before = a - b, next = c - b, after = d - b;
    return 0.5f * t * (next - before + t * (2 * before + 4 * next - after + t * (after - before - 3 * next)));
}

FUNCTION float decibels(float2 bin) { return fmax(3.01029996f * LOG2(bin.x * bin.x + bin.y * bin.y), -200.0f); }

FUNCTION void put(GLOBAL float *result, u64 at, float2 bin, uint valid, uint output, float display_floor, float display_gain)
{
    if (output == DISPLAY) ((GLOBAL uchar *)result)[at] = valid ? (uchar)fmin(fmax((decibels(bin) - display_floor) * display_gain + 0.5f, 0.0f), 255.0f) : 0;
    else if (output == COMPLEX) ((GLOBAL float2 *)result)[at] = valid ? bin : PAIR(NOT_A_NUMBER, NOT_A_NUMBER);
    else result[at] = !valid ? NOT_A_NUMBER : output == DECIBELS ? decibels(bin) : sqrt(bin.x * bin.x + bin.y * bin.y);
}

#ifdef ANY_LENGTH

FUNCTION float2 times(float2 a, float2 b) { return PAIR(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// Radix 2 in a workspace in device memory, so that it needs no more of a device than the least that OpenCL promises.
KERNEL(THREADS, 4) spectrum_any(PARAMETERS)
{
    SHARED i64 sums[THREADS];
    GLOBAL float2 *space = workspace + (u64)GROUP * 2 * fft_len;
    for (uint done = GROUP; done < count; done += GROUPS) {
        uint item = first + done, record = item / channels, line = record / records, last = record_len - 1;
        IN(short) mine = samples + (u64)record * record_len * channels + item % channels;
        i64 sum = 0;
        for (uint n = THREAD; n < record_len && background == OWN_MEAN; n += THREADS) sum += mine[(u64)n * channels];
        sums[THREAD] = sum;
        BARRIER();
        for (uint apart = THREADS / 2; apart; apart /= 2) {
            if (THREAD < apart) sums[THREAD] += sums[THREAD + apart];
            BARRIER();
        }
        i64 whole = (i64)rint((float)sums[0] / record_len);
        float2 mean = PAIR((float)whole, (float)(sums[0] - whole * record_len) / record_len);

        IN(float2) under = backgrounds + (background == OF_THE_LINE ? (u64)line * record_len * channels : 0) + item % channels;
        for (uint n = THREAD; n < fft_len; n += THREADS) {
            float near[4], t = AS_FLOAT(curve[n].y);
            UNROLL for (int k = 0; k < 4; k++) {
                u64 at = (u64)min((uint)max(curve[n].x + k - 1, 0), last) * channels;
                float2 less = background >= OF_THE_LINE ? under[at] : mean;
                near[k] = (mine[at] - less.x) - less.y;
            }
            float value = near[1] + (cubic ? cubic_rise(near[0], near[1], near[2], near[3], t) : t * (near[2] - near[1]));
            space[n] = PAIR(value * weights[n].x, value * weights[n].y);
        }
        BARRIER();
        uint from = 0;
        for (uint span = 1; span < fft_len; span *= 2, from ^= fft_len) {
            for (uint n = THREAD; n < fft_len / 2; n += THREADS) {
                uint k = n & (span - 1), to = (from ^ fft_len) + 2 * n - k;
                float2 a = space[from + n], b = times(space[from + n + fft_len / 2], turns[k * (fft_len / 2 / span)]);
                space[to] = plus(a, b);
                space[to + span] = minus(a, b);
            }
            BARRIER();
        }
        for (uint bin = THREAD; bin < bins; bin += THREADS)
            put(result, (u64)item * bins + bin, space[from + first_bin + bin], valid[line], output, display_floor, display_gain);
    }
}

#else

// The length is 16 * 16 * LAST. Each thread keeps 16 points in registers, and the three passes meet in local memory.
// The second works in place, which saves a barrier.
#define LAST (FFT_LEN / 256)
#define TEAM (FFT_LEN / 16)
// Rows are two longer than the team. Two columns of eight rows then fall into different banks, whether 16 threads take
// them one point at a time, as in the second pass, or 8 threads two at a time, as in the last.
#define PITCH (TEAM + 2)
#define RUNS (16 / LAST)

// The lowest bits of k, as many as count to `length`, in reverse.
#define REVERSED(k, length) ((((k) & 1) * 8 + ((k) & 2) * 2 + ((k) & 4) / 2 + ((k) & 8) / 8) * (length) / 16)

// Gives the sum of v[n] * (w * exp(-2 pi i k / length))^n, in v[REVERSED(k, length)]. The turn w between two passes
// thus costs nothing: it goes into the butterflies' factors, which come from `load_factors`. If `first`, w is 1.
FUNCTION void transform(float2 *v, const int length, const float2 *factors, const bool first)
{
    UNROLL for (int stage = 0; stage < 4; stage++) {
        UNROLL for (int i = 0; i < 8; i++) {
            const int half_size = 1 << stage, quarter = (half_size + 1) / 2, apart = length / 2 / half_size, k = i % half_size;
            if (apart == 0 || i >= length / 2) continue;
            float2 *pair = v + i / half_size + 2 * apart * REVERSED(k, half_size), a = pair[0], b = pair[apart];
            const float2 factor = factors[half_size / 2 + k % quarter];
            if (k >= quarter) b = PAIR(b.y, -b.x);
            if (first && k % quarter == 0) {
                pair[0] = plus(a, b);
                pair[apart] = minus(a, b);
            } else {
                pair[0] = PAIR(MAD(factor.x, b.x, MAD(-factor.y, b.y, a.x)), MAD(factor.x, b.y, MAD(factor.y, b.x, a.y)));
                pair[apart] = PAIR(MAD(2.0f, a.x, -pair[0].x), MAD(2.0f, a.y, -pair[0].y));
            }
        }
    }
}

// The length / 2 factors of a transform whose w is `turns[w]`.
FUNCTION void load_factors(float2 *to, const int length, IN(float2) turns, uint w)
{
    UNROLL for (int i = 0; i < length / 2; i++) {
        const int size = i < 1 ? 2 : i < 2 ? 4 : i < 4 ? 8 : 16;
        to[i] = turns[w * (length / size) + (i - size / 4) * (FFT_LEN / size)];
    }
}

// What a thread needs for its three passes.
typedef struct {
    float2 weights[16], second[8], last[8];
} Tables;

FUNCTION void load_tables(Tables *tables, IN(float2) weights, IN(float2) turns, float gain)
{
    UNROLL for (uint i = 0; i < 16; i++) tables->weights[i] = PAIR(weights[i * TEAM + THREAD].x * gain, weights[i * TEAM + THREAD].y * gain);
    load_factors(tables->second, 16, turns, THREAD / 2 % 16 * LAST);
    UNROLL for (uint run = 0; run < RUNS; run++) load_factors(tables->last + run * LAST / 2, LAST, turns, THREAD + run * TEAM);
}

FUNCTION void first_pass(LOCAL float2 *rows, const float *points, const Tables *tables)
{
    const float2 one = PAIR(1.0f, 0.0f), eighth = PAIR(0.707106781f, -0.707106781f);
    const float2 factors[8] = {one, one, one, eighth, one, PAIR(0.923879533f, -0.382683432f), eighth, PAIR(0.382683432f, -0.923879533f)};
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i++) v[i] = PAIR(points[i] * tables->weights[i].x, points[i] * tables->weights[i].y);
    transform(v, 16, factors, true);
    UNROLL for (uint k = 0; k < 16; k++) rows[k * PITCH + THREAD] = v[REVERSED(k, 16)];
}

FUNCTION void second_pass(LOCAL float2 *rows, const Tables *tables)
{
    LOCAL float2 *mine = rows + THREAD / 2 % 16 * PITCH + THREAD / 32 * 2 + THREAD % 2;
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i++) v[i] = mine[i * LAST];
    transform(v, 16, tables->second, false);
    UNROLL for (uint k = 0; k < 16; k++) mine[k * LAST] = v[REVERSED(k, 16)];
}

// Gives the thread's 8 bins of the first half. The ith is bin THREAD + BIN_OFFSET(i).
#define BIN_OFFSET(i) ((i) % RUNS * TEAM + (i) / RUNS * 256)
FUNCTION void last_pass(LOCAL const float2 *rows, float2 *found, const Tables *tables)
{
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i += 2) {
        float4 two = *(LOCAL const float4 *)(rows + THREAD % 16 * PITCH + (THREAD / 16 + i / LAST * LAST) * LAST + i % LAST);
        v[i] = PAIR(two.x, two.y), v[i + 1] = PAIR(two.z, two.w);
    }
    UNROLL for (uint run = 0; run < RUNS; run++) transform(v + run * LAST, LAST, tables->last + run * LAST / 2, false);
    UNROLL for (uint i = 0; i < 8; i++) found[i] = v[i % RUNS * LAST + REVERSED(i / RUNS, LAST)];
}

#define TEAM_MEMORY                             \
    SHARED float4 pairs[8 * PITCH];             \
    SHARED int sum;                             \
    LOCAL float2 *rows = (LOCAL float2 *)pairs; \
    const uint t = THREAD;                      \
    if (t == 0) sum = 0

// For any record of 2 to FFT_LEN samples. Its samples take turns with the rows in local memory.
KERNEL(TEAM, 512 / TEAM) spectrum_fused(PARAMETERS)
{
    TEAM_MEMORY;
    LOCAL float *record = (LOCAL float *)rows;
    Tables tables;
    load_tables(&tables, weights, turns, 1.0f);
    for (uint item = first + GROUP; item - first < count; item += GROUPS) {
        const uint channel = item & (channels - 1), line = item / (records * channels), last = record_len - 1;
        IN(short) mine = samples + (u64)(item - channel) * record_len + channel;
        IN(float2) under = backgrounds + (background == OF_THE_LINE ? (u64)line * record_len * channels : 0) + channel;
        int raw[16], own = 0;
        UNROLL for (uint i = 0; i < 16; i++) own += raw[i] = i * TEAM + t <= last ? mine[(i * TEAM + t) * channels] : 0;
        BARRIER();
        UNROLL for (uint i = 0; i < 16; i++) {
            float2 less = background >= OF_THE_LINE && i * TEAM + t <= last ? under[(i * TEAM + t) * channels] : PAIR(0.0f, 0.0f);
            record[i * TEAM + t] = (raw[i] - less.x) - less.y;
        }
        if (background == OWN_MEAN) LOCAL_ADD(&sum, own);
        BARRIER();

        const float whole = rint((float)sum / record_len), fraction = (float)(sum - (int)whole * (int)record_len) / record_len;
        float points[16];
        UNROLL for (uint i = 0; i < 16; i++) {
            int2 at = curve[i * TEAM + t];
            float b = record[at.x], c = record[at.x + 1], rise = AS_FLOAT(at.y) * (c - b);
            if (cubic) rise = cubic_rise(record[max(at.x - 1, 0)], b, c, record[min(at.x + 2, (int)last)], AS_FLOAT(at.y));
            points[i] = (b - whole) + (rise - fraction);
        }
        BARRIER();
        first_pass(rows, points, &tables);
        if (t == 0) sum = 0;
        BARRIER();
        second_pass(rows, &tables);
        BARRIER();
        float2 found[8];
        last_pass(rows, found, &tables);
        UNROLL for (uint i = 0; i < 8; i++) {
            uint bin = t + BIN_OFFSET(i) - first_bin;
            if (bin < bins) put(result, (u64)item * bins + bin, found[i], valid[line], output, display_floor, display_gain);
        }
    }
}

FUNCTION void fetch(int4 *raw, IN(short) samples, uint item, uint record_len)
{
    IN(int4) mine = (GLOBAL const int4 *)(samples + (u64)item * record_len) + THREAD;
    const int4 none = {0, 0, 0, 0};
    UNROLL for (uint i = 0; i < 2; i++) raw[i] = (i * TEAM + THREAD) * 8 < record_len ? mine[i * TEAM] : none;
}

FUNCTION int both_halves(int pair) { return (short)pair + (pair >> 16); }

// The usual case, and the fastest: one channel of a multiple of 8 samples, no background but the mean, linear, and all
// bins in decibels. The record stays in 16 bits, so that no curve up to a slope of 2 makes banks collide.
// The tables stay in registers, since loads of them would compete with the passes for the L1 cache's bandwidth.
KERNEL(TEAM, 384 / TEAM) spectrum_plain(PARAMETERS)
{
    TEAM_MEMORY;
    SHARED int4 vectors[2 * TEAM];
    LOCAL const short *record = (LOCAL const short *)vectors;
    const uint line_step = GROUPS / records, item_step = GROUPS % records;
    // Times the record's length, a sample less the mean is an exact integer. The weights undo that.
    const int scale = background == OWN_MEAN ? record_len : 1, share = background == OWN_MEAN;
    uint item = first + GROUP, line = item / records, in_line = item % records;
    int4 raw[2];
    fetch(raw, samples, item, record_len);
    Tables tables;
    load_tables(&tables, weights, turns, 1.0f / scale);
    int before[16];
    float beyond[16];
    UNROLL for (uint i = 0; i < 16; i++) before[i] = curve[i * TEAM + t].x, beyond[i] = AS_FLOAT(curve[i * TEAM + t].y) * scale;
    BARRIER();

    for (; item - first < count; item += GROUPS) {
        int own = 0;
        UNROLL for (uint i = 0; i < 2; i++) {
            vectors[i * TEAM + t] = raw[i];
            own += both_halves(raw[i].x) + both_halves(raw[i].y) + both_halves(raw[i].z) + both_halves(raw[i].w);
        }
        LOCAL_ADD(&sum, own);
        BARRIER();

        const int less = -sum * share;
        float points[16];
        UNROLL for (uint i = 0; i < 16; i++) {
            int a = record[before[i]], b = record[before[i] + 1];
            points[i] = (a * scale + less) + beyond[i] * (b - a);
        }
        first_pass(rows, points, &tables);
        BARRIER();

        if (t == 0) sum = 0;
        second_pass(rows, &tables);
        fetch(raw, samples, min(item + GROUPS, first + count - 1), record_len);
        const uint sound = valid[line];
        BARRIER();

        float2 found[8];
        last_pass(rows, found, &tables);
        GLOBAL float *out = result + (u64)item * (FFT_LEN / 2) + t;
        UNROLL for (uint i = 0; i < 8; i++) out[BIN_OFFSET(i)] = sound ? decibels(found[i]) : NOT_A_NUMBER;
        in_line += item_step;
        line += line_step + (in_line >= records);
        in_line -= in_line >= records ? records : 0;
    }
}

#endif
