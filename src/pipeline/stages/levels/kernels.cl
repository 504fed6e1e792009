// Levels, in two kernels. In `levels_partial`, many groups each sum a chunk of the buffer. `levels_total` joins those sums.
//
// Even and odd samples are summed apart, because with two channels they are A and B.

// The fields of a partial sum. The first two are joined by taking the maximum, and the rest by adding.
enum { NEGATED_LEAST, GREATEST, CLIPPED, BEYOND, SUM_HIGH, SUM_LOW, SQUARES_HIGH, SQUARES_LOW, FIELDS };
// Sums are split at this bit, so that each part of a group's sum fits in 32 bits.
#define SPLIT 22
#define LOW_PART(value) ((int)(value) & ((1 << SPLIT) - 1))
// The extremes are raised by this much, so that a field of 0 changes nothing when it is joined to another.
#define BIAS 65536

// The numbers that the result has for each channel, in the order of GPUSTREAM_LEVEL_.
enum {
    OUT_LEAST,
    OUT_GREATEST,
    OUT_MEAN,
    OUT_RMS,
    OUT_CLIPPED,
    OUT_BEYOND,
    OUT_SAMPLES,
    OUT_SUM,
    OUT_SQUARES_HIGH,
    OUT_SQUARES_LOW,
    OUTPUTS
};
#define DOUBLE_NAN_BITS ((u64)0x7ff8 << 48)

// What one thread has seen of the even or the odd samples.
typedef struct {
    int least;
    int greatest;
    int clipped;
    int beyond;
    int sum;
    u64 squares;
} Levels;

// Which samples are counted as beyond the threshold, and which as clipped.
typedef struct {
    int threshold_squared;
    int clip_low;
    int clip_high;
} Limits;

FUNCTION int is_clipped(int sample, Limits limits)
{
    return (sample <= limits.clip_low) | (sample >= limits.clip_high);
}

FUNCTION void add_one(Levels *levels, int sample, Limits limits)
{
    levels->least = min(levels->least, sample);
    levels->greatest = max(levels->greatest, sample);
    levels->clipped += is_clipped(sample, limits);
    levels->beyond += sample * sample >= limits.threshold_squared;
    levels->sum += sample;
    levels->squares += (uint)(sample * sample);
}

FUNCTION void add_four(Levels *levels, int a, int b, int c, int d, Limits limits)
{
    int least = min(min(a, b), min(c, d));
    int greatest = max(max(a, b), max(c, d));
    levels->least = min(levels->least, least);
    levels->greatest = max(levels->greatest, greatest);
    if (least <= limits.clip_low || greatest >= limits.clip_high) {
        levels->clipped += is_clipped(a, limits) + is_clipped(b, limits) + is_clipped(c, limits) + is_clipped(d, limits);
    }
    const int threshold_squared = limits.threshold_squared;
    // Each shift gives -1 for a sample below the threshold, and 0 for any other.
    levels->beyond += 4 + ((a * a - threshold_squared) >> 31) + ((b * b - threshold_squared) >> 31)
                      + ((c * c - threshold_squared) >> 31) + ((d * d - threshold_squared) >> 31);
    levels->sum += a + b + c + d;
    levels->squares += (u64)((uint)(a * a) + (uint)(b * b)) + ((uint)(c * c) + (uint)(d * d));
}

// Adds the eight samples of one vector.
FUNCTION void add_vector(Levels *even, Levels *odd, int4 v, Limits limits)
{
    add_four(even, low_half(v.x), low_half(v.y), low_half(v.z), low_half(v.w), limits);
    add_four(odd, high_half(v.x), high_half(v.y), high_half(v.z), high_half(v.w), limits);
}

FUNCTION i64 join_field(uint field, i64 a, i64 b)
{
    return field <= GREATEST ? (a > b ? a : b) : a + b;
}

// Joins what one thread has seen to the `fields` of its group.
FUNCTION void add_to_group(LOCAL int *fields, Levels levels)
{
    LOCAL_MAX(fields + NEGATED_LEAST, BIAS - levels.least);
    LOCAL_MAX(fields + GREATEST, BIAS + levels.greatest);
    LOCAL_ADD(fields + CLIPPED, levels.clipped);
    LOCAL_ADD(fields + BEYOND, levels.beyond);
    LOCAL_ADD(fields + SUM_HIGH, levels.sum >> SPLIT);
    LOCAL_ADD(fields + SUM_LOW, LOW_PART(levels.sum));
    LOCAL_ADD(fields + SQUARES_HIGH, (int)(levels.squares >> SPLIT));
    LOCAL_ADD(fields + SQUARES_LOW, LOW_PART(levels.squares));
}

// An item is `chunk` samples. That is a multiple of 8, and few enough for a thread's sum to fit in 32 bits.
KERNEL(THREADS, 4)
levels_partial(uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL int *partials, u64 buffer_len,
               u64 line_len, uint chunk, int threshold_squared, int clip_low, int clip_high)
{
    const Limits limits = {threshold_squared, clip_low, clip_high};
    SHARED int fields[2 * FIELDS];
    if (THREAD < 2 * FIELDS) fields[THREAD] = 0;
    BARRIER();

    uint item = first + GROUP;
    Levels even = {BIAS, -BIAS, 0, 0, 0, 0};
    Levels odd = even;
    u64 begin = (u64)item * chunk;
    u64 chunk_end = min(begin + chunk, buffer_len);
    // Each turn takes the part of one line that lies in the chunk, from `begin` to `end`.
    for (uint line = begin / line_len; begin < chunk_end; begin = ++line * line_len) {
        u64 end = min((line + 1) * line_len, chunk_end);
        // The middle of that part is read as aligned vectors of 8 samples.
        u64 vectors_begin = min((begin + 7) & ~(u64)7, end);
        u64 vectors_end = max(end & ~(u64)7, vectors_begin);
        // The first 8 threads take the samples before the vectors, and the next 8 take those after them.
        u64 edge = THREAD < 8 ? begin + THREAD : vectors_end + THREAD - 8;
        IN(int4) vectors = (GLOBAL const int4 *)(samples + vectors_begin);
        uint i = THREAD;
        uint vector_count = (vectors_end - vectors_begin) / 8;

        // Four vectors are loaded ahead. Their loads overlap the load of the flag, and later the work on the four before.
        const bool has_four = i + 3 * THREADS < vector_count;
        const int4 zeros = {0, 0, 0, 0};
        int4 loaded[4];
        UNROLL for (int k = 0; k < 4; k++) loaded[k] = has_four ? LOAD_ONCE(vectors + i + k * THREADS) : zeros;
        if (!valid[line]) continue;

        if (edge < (THREAD < 8 ? vectors_begin : end)) {
            if (edge & 1) {
                add_one(&odd, samples[edge], limits);
            } else {
                add_one(&even, samples[edge], limits);
            }
        }
        if (has_four) {
            for (i += 4 * THREADS; i + 3 * THREADS < vector_count; i += 4 * THREADS) {
                int4 next[4];
                UNROLL for (int k = 0; k < 4; k++) next[k] = LOAD_ONCE(vectors + i + k * THREADS);
                UNROLL for (int k = 0; k < 4; k++) {
                    add_vector(&even, &odd, loaded[k], limits);
                    loaded[k] = next[k];
                }
            }
            UNROLL for (int k = 0; k < 4; k++) add_vector(&even, &odd, loaded[k], limits);
        }
        for (; i < vector_count; i += THREADS) add_vector(&even, &odd, vectors[i], limits);
    }

    add_to_group(fields, even);
    add_to_group(fields + FIELDS, odd);
    BARRIER();
    if (THREAD < 2 * FIELDS) partials[(u64)item * 2 * FIELDS + THREAD] = fields[THREAD];
}

// The bits of the double m * 2^exponent, for |m| < 2^53. It uses only integers, since a device need not have doubles.
FUNCTION u64 double_bits(i64 m, int exponent)
{
    u64 magnitude = m < 0 ? -m : m;
    int top_bit = 63 - (int)LEADING_ZEROS(magnitude | 1);
    u64 bits = ((u64)(m < 0) << 63)                                      // the sign
               | ((u64)(1023 + top_bit + exponent) << 52)                // the exponent
               | ((magnitude << (52 - top_bit)) & (((u64)1 << 52) - 1)); // the mantissa
    return m ? bits : 0;
}

// The bits of `value` as a double.
FUNCTION u64 real_bits(real value)
{
#if defined(__CUDACC__)
    return __double_as_longlong(value);
#elif defined(cl_khr_fp64)
    return as_ulong(value);
#else
    int exponent;
    real fraction = frexp(value, &exponent);
    return double_bits((i64)ldexp(fraction, 53), exponent - 53);
#endif
}

// There is one item, which writes OUTPUTS doubles for each channel. The partial sums are padded with zeros to whole
// `rounds` of 32 for each thread, so that the loads of a round need not wait for each other.
KERNEL(THREADS, 1)
levels_total(uint first, uint count, IN(int) partials, GLOBAL u64 *result, uint rounds, uint channels, u64 channel_samples)
{
    // THREADS is a multiple of 2 * FIELDS, so each thread meets only one field. It keeps the maximum or the sum.
    SHARED i64 table[THREADS];
    int greatest = 0;
    i64 sum = 0;
    _Pragma("unroll 1") for (IN(int) at = partials + THREAD; rounds--; at += 32 * THREADS) {
        UNROLL for (uint k = 0; k < 32; k++) {
            greatest = max(greatest, at[k * THREADS]);
            sum += at[k * THREADS];
        }
    }
    table[THREAD] = THREAD % FIELDS <= GREATEST ? greatest : sum;
    BARRIER();

    // One thread for each field joins what the others found.
    if (THREAD < 2 * FIELDS) {
        sum = 0;
        greatest = 0;
        UNROLL for (uint i = 0; i < THREADS; i += 2 * FIELDS) {
            greatest = max(greatest, (int)table[i + THREAD]);
            sum += table[i + THREAD];
        }
        table[THREAD] = THREAD % FIELDS <= GREATEST ? greatest : sum;
    }
    BARRIER();

    // One thread writes each number of the result. A single channel has both the even and the odd samples.
    if (THREAD >= channels * OUTPUTS) return;
    i64 totals[FIELDS];
    UNROLL for (uint field = 0; field < FIELDS; field++) {
        totals[field] = join_field(field, table[THREAD / OUTPUTS * FIELDS + field], channels == 1 ? table[FIELDS + field] : 0);
    }
    const uint output = THREAD % OUTPUTS;
    // The result splits the sum of the squares at bit 32, not at bit SPLIT.
    i64 carried = totals[SQUARES_HIGH] + (totals[SQUARES_LOW] >> SPLIT);
    i64 squares_high = carried >> (32 - SPLIT);
    i64 squares_low = (uint)(carried << SPLIT) + LOW_PART(totals[SQUARES_LOW]);
    sum = totals[SUM_HIGH] * (1 << SPLIT) + totals[SUM_LOW];
    i64 exact = output == OUT_LEAST          ? BIAS - totals[NEGATED_LEAST]
                : output == OUT_GREATEST     ? totals[GREATEST] - BIAS
                : output == OUT_CLIPPED      ? totals[CLIPPED]
                : output == OUT_BEYOND       ? totals[BEYOND]
                : output == OUT_SAMPLES      ? (i64)channel_samples
                : output == OUT_SUM          ? sum
                : output == OUT_SQUARES_HIGH ? squares_high
                                             : squares_low;
    real dividend = output == OUT_MEAN ? (real)sum : (real)squares_high * 4294967296.0f + (real)squares_low;
    real mean = dividend / (real)channel_samples;
    result[THREAD] = output < OUT_CLIPPED && !channel_samples ? DOUBLE_NAN_BITS
                     : output == OUT_MEAN                     ? real_bits(mean)
                     : output == OUT_RMS                      ? real_bits(sqrt(mean))
                                                              : double_bits(exact, 0);
}
