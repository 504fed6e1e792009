// The spectrum chain in one kernel. An item is one channel of one record, and each group takes items in turn.
//
// With FFT_LEN defined, this is the tuned kernel for that length. With ANY_LENGTH, it is the one for all other cases.

enum { NO_BACKGROUND, OWN_MEAN, OF_THE_LINE, GIVEN };
enum { DECIBELS, MAGNITUDE, COMPLEX, DISPLAY };

// `curve` holds each point's sample and the fraction beyond it, and `weights` its window times its dispersion, padded
// with zeros. A background is an integer and a fraction for each sample. `turns[n]` is exp(-2 pi i n / fft_len), and
// after those come 16 rows of fft_len / 16, in which entry t of row k is `turns[k * t]`.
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
FUNCTION float2 times(float2 a, float2 b) { return PAIR(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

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
// Rows are one longer than the team, so that a column falls into 16 different banks.
#define PITCH (TEAM + 1)
FUNCTION void dft2(float2 *a, float2 *b)
{
    float2 sum = plus(*a, *b);
    *b = minus(*a, *b);
    *a = sum;
}

FUNCTION void dft4(float2 *a, float2 *b, float2 *c, float2 *d)
{
    dft2(a, c);
    dft2(b, d);
    float2 even = *b, odd = *c, turned = PAIR(d->y, -d->x);
    *c = minus(*a, even);
    *a = plus(*a, even);
    *b = plus(odd, turned);
    *d = minus(odd, turned);
}

// Times exp(-2 pi i n / 16). Each is a factor times a shear, so that the factor fuses with the addition that follows.
FUNCTION float2 turn16(float2 v, int n)
{
    const float root = 0.707106781f, cosine = 0.923879533f, tangent = 0.414213562f;
    switch (n) {
    case 1: return PAIR(cosine * (v.x + tangent * v.y), cosine * (v.y - tangent * v.x));
    case 2: return PAIR(root * (v.x + v.y), root * (v.y - v.x));
    case 3: return PAIR(cosine * (v.y + tangent * v.x), cosine * (tangent * v.y - v.x));
    case 4: return PAIR(v.y, -v.x);
    case 6: return PAIR(root * (v.y - v.x), -root * (v.x + v.y));
    case 9: return PAIR(-cosine * (v.x + tangent * v.y), -cosine * (v.y - tangent * v.x));
    default: return v;
    }
}

// Transforms `length` points in place. Bin k ends up at BIN(k, length).
#define BIN(k, length) ((length) <= 4 ? (k) : (k) % 4 * ((length) / 4) + (k) / 4)
FUNCTION void dft(float2 *v, const int length)
{
    const int across = length / 4;
    if (length == 2) dft2(v, v + 1);
    UNROLL for (int n = 0; n < across; n++) {
        dft4(v + n, v + n + across, v + n + 2 * across, v + n + 3 * across);
        UNROLL for (int k = 1; k < 4; k++) v[n + k * across] = turn16(v[n + k * across], n * k * (16 / length));
    }
    UNROLL for (int k = 0; k < 4; k++) {
        if (length == 8) dft2(v + 2 * k, v + 2 * k + 1);
        if (length == 16) dft4(v + 4 * k, v + 4 * k + 1, v + 4 * k + 2, v + 4 * k + 3);
    }
}

// The first pass, from a thread's 16 points.
FUNCTION void first_pass(LOCAL float2 *rows, const float *points, const float2 *weights, const float2 *turns)
{
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i++) v[i] = PAIR(points[i] * weights[i].x, points[i] * weights[i].y);
    dft(v, 16);
    rows[THREAD] = v[0];
    UNROLL for (uint k = 1; k < 16; k++) rows[k * PITCH + THREAD] = times(v[BIN(k, 16)], turns[k]);
}

FUNCTION void second_pass(LOCAL float2 *rows, LOCAL const float4 *turns)
{
    LOCAL float2 *mine = rows + THREAD % 16 * PITCH + THREAD / 16;
    float2 v[16];
    float4 two[8];
    UNROLL for (uint i = 0; i < 16; i++) v[i] = mine[i * LAST];
    UNROLL for (uint k = 0; k < 8; k++) two[k] = turns[THREAD / 16 * 8 + k];
    dft(v, 16);
    mine[0] = v[0];
    UNROLL for (uint k = 1; k < 16; k++) mine[k * LAST] = times(v[BIN(k, 16)], k % 2 ? PAIR(two[k / 2].z, two[k / 2].w) : PAIR(two[k / 2].x, two[k / 2].y));
}

// Gives the thread's 8 bins of the first half. The ith is bin THREAD + BIN_OFFSET(i).
#define RUNS (16 / LAST)
#define BIN_OFFSET(i) ((i) % RUNS * TEAM + (i) / RUNS * 256)
FUNCTION void last_pass(LOCAL const float2 *rows, float2 *found)
{
    float2 v[16];
    UNROLL for (uint i = 0; i < 16; i++) v[i] = rows[THREAD % 16 * PITCH + (THREAD / 16 + i / LAST * LAST) * LAST + i % LAST];
    UNROLL for (uint run = 0; run < RUNS; run++) dft(v + run * LAST, LAST);
    UNROLL for (uint i = 0; i < 8; i++) found[i] = v[i % RUNS * LAST + BIN(i / RUNS, LAST)];
}

FUNCTION void load_turns(float2 *to, IN(float2) turns)
{
    UNROLL for (uint k = 1; k < 16; k++) to[k] = turns[FFT_LEN + k * TEAM + THREAD];
}

FUNCTION void load_weights(float2 *to, IN(float2) weights)
{
    UNROLL for (uint i = 0; i < 16; i++) to[i] = weights[i * TEAM + THREAD];
}

#define TEAM_MEMORY                          \
    SHARED float2 rows[16 * PITCH];          \
    SHARED float4 second_turns[TEAM / 2];    \
    SHARED int sum;                          \
    const uint t = THREAD;                   \
    ((LOCAL float2 *)second_turns)[t] = turns[16 * (t / 16) * (t % 16)]; \
    if (t == 0) sum = 0

// For any record of 2 to FFT_LEN samples. Its samples take turns with the rows in local memory.
KERNEL(TEAM, 512 / TEAM) spectrum_fused(PARAMETERS)
{
    TEAM_MEMORY;
    LOCAL float *record = (LOCAL float *)rows;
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
        float2 my_weights[16], my_turns[16], found[8];
        load_weights(my_weights, weights);
        load_turns(my_turns, turns);
        first_pass(rows, points, my_weights, my_turns);
        if (t == 0) sum = 0;
        BARRIER();
        second_pass(rows, second_turns);
        BARRIER();
        last_pass(rows, found);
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

// So many turns wait in local memory, for which 384 threads have no registers left.
#define PARKED (TEAM < 256 ? 6 : 0)

// The usual case, and the fastest: one channel of a multiple of 8 samples, no background but the mean, linear, and all
// bins in decibels. The record stays in 16 bits, so that no curve up to a slope of 2 makes banks collide.
// The tables stay in registers, since loads of them would compete with the passes for the L1 cache's bandwidth.
KERNEL(TEAM, 384 / TEAM) spectrum_plain(PARAMETERS)
{
    TEAM_MEMORY;
    SHARED int4 vectors[2 * TEAM];
    SHARED float2 parked_turns[PARKED * TEAM + 1];
    LOCAL const short *record = (LOCAL const short *)vectors;
    const uint line_step = GROUPS / records, item_step = GROUPS % records;
    const float inverse_len = background == OWN_MEAN ? 1.0f / record_len : 0.0f;
    uint item = first + GROUP, line = item / records, in_line = item % records;
    int4 raw[2];
    fetch(raw, samples, item, record_len);
    float2 my_weights[16], my_turns[16], found[8];
    int2 my_curve[16];
    load_weights(my_weights, weights);
    load_turns(my_turns, turns);
    UNROLL for (int k = 0; k < PARKED; k++) parked_turns[k * TEAM + t] = my_turns[15 - k];
    UNROLL for (uint i = 0; i < 16; i++) my_curve[i] = curve[i * TEAM + t];
    BARRIER();

    for (; item - first < count; item += GROUPS) {
        int own = 0;
        UNROLL for (uint i = 0; i < 2; i++) {
            vectors[i * TEAM + t] = raw[i];
            own += both_halves(raw[i].x) + both_halves(raw[i].y) + both_halves(raw[i].z) + both_halves(raw[i].w);
        }
        LOCAL_ADD(&sum, own);
        BARRIER();

        const int whole = (int)rint(sum * inverse_len);
        const float fraction = (sum - whole * (int)record_len) * inverse_len;
        float points[16];
        UNROLL for (uint i = 0; i < 16; i++) {
            int2 at = my_curve[i];
            int a = record[at.x], b = record[at.x + 1];
            points[i] = (a - whole) + (AS_FLOAT(at.y) * (b - a) - fraction);
        }
        UNROLL for (int k = 0; k < PARKED; k++) my_turns[15 - k] = parked_turns[k * TEAM + t];
        first_pass(rows, points, my_weights, my_turns);
        BARRIER();

        if (t == 0) sum = 0;
        second_pass(rows, second_turns);
        fetch(raw, samples, min(item + GROUPS, first + count - 1), record_len);
        const uint sound = valid[line];
        BARRIER();

        last_pass(rows, found);
        GLOBAL float *out = result + (u64)item * (FFT_LEN / 2) + t;
        UNROLL for (uint i = 0; i < 8; i++) out[BIN_OFFSET(i)] = sound ? decibels(found[i]) : NOT_A_NUMBER;
        in_line += item_step;
        line += line_step + (in_line >= records);
        in_line -= in_line >= records ? records : 0;
    }
}

#endif
