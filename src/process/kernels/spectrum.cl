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
// The longest record does not fit in 48 KiB beside the rows, so it takes turns with them.
#define CRAMPED (FFT_LEN > 2048)

// Which tables stay in registers from record to record. The rest compete with the passes for the L1 cache's bandwidth.
#ifndef HOLD
#define HOLD 7
#endif
#define HOLD_TURNS (HOLD & 1)
#define HOLD_CURVE (HOLD & 2)
#define HOLD_WEIGHTS (HOLD & 4)
#ifndef RESIDENT_THREADS
#define RESIDENT_THREADS 384
#endif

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

FUNCTION void fetch(int *raw, IN(short) samples, uint item, uint record_len, uint channels)
{
    if (channels == 1 && record_len == FFT_LEN) {
        IN(short) mine = samples + (u64)item * FFT_LEN + THREAD;
        UNROLL for (uint i = 0; i < 16; i++) raw[i] = load_sample(mine + i * TEAM);
    } else if (channels == 1) {
        IN(short) mine = samples + (u64)item * record_len + THREAD;
        UNROLL for (uint i = 0; i < 16; i++) raw[i] = (int)THREAD < (int)(record_len - i * TEAM) ? load_sample(mine + i * TEAM) : 0;
    } else {
        IN(short) mine = samples + (u64)(item & ~1u) * record_len + (item & 1) + 2 * THREAD;
        UNROLL for (uint i = 0; i < 16; i++) raw[i] = (int)THREAD < (int)(record_len - i * TEAM) ? load_sample(mine + 2 * i * TEAM) : 0;
    }
}

// For records of 2 to FFT_LEN samples.
KERNEL(TEAM, (RESIDENT_THREADS + TEAM - 1) / TEAM) spectrum_fused(PARAMETERS)
{
    SHARED float2 rows[16 * PITCH], second_turns[TEAM];
    SHARED int sum;
#if CRAMPED
    LOCAL float *record = (LOCAL float *)rows;
#else
    SHARED float record[FFT_LEN];
#endif
    const uint t = THREAD, line_items = records * channels, line_step = GROUPS / line_items, item_step = GROUPS % line_items;
    const float inverse_len = 1.0f / record_len;
    float2 held_turns[16], held_weights[16], v[16];
    int2 held_curve[16];
    int raw[16];
    UNROLL for (uint i = 0; i < 16; i++) {
        held_turns[i] = turns[FFT_LEN + i * TEAM + t];
        held_curve[i] = curve[i * TEAM + t];
        held_weights[i] = weights[i * TEAM + t];
    }
    second_turns[t] = turns[16 * (t / 16) * (t % 16)];
    if (t == 0) sum = 0;
    uint item = first + GROUP, line = item / line_items, in_line = item % line_items;
    fetch(raw, samples, item, record_len, channels);
    BARRIER();

    for (; item - first < count; item += GROUPS) {
        const uint sound = valid[line];
        if (background >= OF_THE_LINE) {
            IN(float2) under = backgrounds + (background == OF_THE_LINE ? (u64)line * record_len * channels : 0) + (item & (channels - 1));
            UNROLL for (uint i = 0; i < 16; i++) {
                float2 less = under[min(i * TEAM + t, record_len - 1) * channels];
                record[i * TEAM + t] = (raw[i] - less.x) - less.y;
            }
        } else {
            int mine = 0;
            UNROLL for (uint i = 0; i < 16; i++) record[i * TEAM + t] = (float)raw[i], mine += raw[i];
            if (background == OWN_MEAN) LOCAL_ADD(&sum, mine);
        }
        BARRIER();

        const float whole = rint(sum * inverse_len), fraction = (sum - (int)whole * (int)record_len) * inverse_len;
        float points[16];
        if (cubic) {
            UNROLL for (uint i = 0; i < 16; i++) {
                int2 at = curve[i * TEAM + t];
                float a = record[max(at.x - 1, 0)], b = record[at.x], c = record[at.x + 1], d = record[min(at.x + 2, (int)record_len - 1)];
                points[i] = (b - whole) + (cubic_rise(a, b, c, d, AS_FLOAT(at.y)) - fraction);
            }
        } else {
            UNROLL for (uint i = 0; i < 16; i++) {
                int2 at = HOLD_CURVE ? held_curve[i] : curve[i * TEAM + t];
                float a = record[at.x], b = record[at.x + 1];
                points[i] = (a - whole) + (AS_FLOAT(at.y) * (b - a) - fraction);
            }
        }
        UNROLL for (uint i = 0; i < 16; i++) {
            float2 weight = HOLD_WEIGHTS ? held_weights[i] : weights[i * TEAM + t];
            v[i] = PAIR(points[i] * weight.x, points[i] * weight.y);
        }
        dft(v, 16);
#if CRAMPED
        BARRIER();
#endif
        rows[t] = v[0];
        UNROLL for (uint k = 1; k < 16; k++) rows[k * PITCH + t] = times(v[BIN(k, 16)], HOLD_TURNS ? held_turns[k] : turns[FFT_LEN + k * TEAM + t]);
        BARRIER();

        if (t == 0) sum = 0;
        LOCAL float2 *mine = rows + t % 16 * PITCH + t / 16;
        UNROLL for (uint i = 0; i < 16; i++) v[i] = mine[i * LAST];
        dft(v, 16);
        mine[0] = v[0];
        UNROLL for (uint k = 1; k < 16; k++) mine[k * LAST] = times(v[BIN(k, 16)], second_turns[t / 16 * 16 + k]);
        if (item - first + GROUPS < count) fetch(raw, samples, item + GROUPS, record_len, channels);
        BARRIER();

        UNROLL for (uint run = 0; run < 16 / LAST; run++) {
            UNROLL for (uint i = 0; i < LAST; i++) v[run * LAST + i] = rows[t % 16 * PITCH + (t / 16 + run * LAST) * LAST + i];
            dft(v + run * LAST, LAST);
        }
#if CRAMPED
        BARRIER();
#endif
        if (sound && output == DECIBELS && bins == FFT_LEN / 2) {
            GLOBAL float *out = result + (u64)item * (FFT_LEN / 2) + t;
            UNROLL for (uint i = 0; i < 8; i++) out[i % (16 / LAST) * TEAM + i / (16 / LAST) * 256] = decibels(v[i % (16 / LAST) * LAST + BIN(i / (16 / LAST), LAST)]);
        } else {
            UNROLL for (uint i = 0; i < 8; i++) {
                uint bin = t + i % (16 / LAST) * TEAM + i / (16 / LAST) * 256 - first_bin;
                float2 value = v[i % (16 / LAST) * LAST + BIN(i / (16 / LAST), LAST)];
                if (bin < bins) put(result, (u64)item * bins + bin, value, sound, output, display_floor, display_gain);
            }
        }
        in_line += item_step;
        line += line_step + (in_line >= line_items);
        in_line -= in_line >= line_items ? line_items : 0;
    }
}

#endif
