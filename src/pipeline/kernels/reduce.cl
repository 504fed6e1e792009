// Levels and averages, each in two stages: partial sums by many groups, and then their total.

FUNCTION int low_half(int pair) { return (short)pair; }
FUNCTION int high_half(int pair) { return pair >> 16; }

// ---- Levels. Even and odd samples are kept apart: with two channels, they are A and B.

// The first two are combined by maximum, and the rest by sum. The extremes are raised by BIAS, so that 0 adds nothing
// to any field. Sums are split at bit SPLIT, so that a group's fit in 32 bits.
enum { NEGATED_LEAST, GREATEST, CLIPPED, BEYOND, SUM_HIGH, SUM_LOW, SQUARES_HIGH, SQUARES_LOW, FIELDS };
#define SPLIT 22
#define LOW(value) ((int)(value) & ((1 << SPLIT) - 1))
#define BIAS 65536

typedef struct {
    int least, greatest, clipped, beyond, sum;
    u64 squares;
} Levels;

// Which samples are counted.
typedef struct {
    int threshold_squared, clip_low, clip_high;
} Limits;

FUNCTION int is_clipped(int sample, Limits limits) { return (sample <= limits.clip_low) | (sample >= limits.clip_high); }

FUNCTION void take_one(Levels *levels, int sample, Limits limits)
{
    levels->least = min(levels->least, sample);
    levels->greatest = max(levels->greatest, sample);
    levels->clipped += is_clipped(sample, limits);
    levels->beyond += sample * sample >= limits.threshold_squared;
    levels->sum += sample;
    levels->squares += (uint)(sample * sample);
}

FUNCTION void take_four(Levels *levels, int a, int b, int c, int d, Limits limits)
{
    int least = min(min(a, b), min(c, d)), greatest = max(max(a, b), max(c, d));
    levels->least = min(levels->least, least);
    levels->greatest = max(levels->greatest, greatest);
    if (least <= limits.clip_low || greatest >= limits.clip_high)
        levels->clipped += is_clipped(a, limits) + is_clipped(b, limits) + is_clipped(c, limits) + is_clipped(d, limits);
    const int threshold_squared = limits.threshold_squared;
    // The sign of a difference counts those below the threshold.
    levels->beyond += 4 + ((a * a - threshold_squared) >> 31) + ((b * b - threshold_squared) >> 31) + ((c * c - threshold_squared) >> 31)
                      + ((d * d - threshold_squared) >> 31);
    levels->sum += a + b + c + d;
    levels->squares += (u64)((uint)(a * a) + (uint)(b * b)) + ((uint)(c * c) + (uint)(d * d));
}

FUNCTION void take_eight(Levels *even, Levels *odd, int4 v, Limits limits)
{
    take_four(even, low_half(v.x), low_half(v.y), low_half(v.z), low_half(v.w), limits);
    take_four(odd, high_half(v.x), high_half(v.y), high_half(v.z), high_half(v.w), limits);
}

FUNCTION i64 combine(uint field, i64 a, i64 b) { return field <= GREATEST ? (a > b ? a : b) : a + b; }

FUNCTION void enter(LOCAL int *fields, Levels levels)
{
    LOCAL_MAX(fields + NEGATED_LEAST, BIAS - levels.least);
    LOCAL_MAX(fields + GREATEST, BIAS + levels.greatest);
    LOCAL_ADD(fields + CLIPPED, levels.clipped);
    LOCAL_ADD(fields + BEYOND, levels.beyond);
    LOCAL_ADD(fields + SUM_HIGH, levels.sum >> SPLIT);
    LOCAL_ADD(fields + SUM_LOW, LOW(levels.sum));
    LOCAL_ADD(fields + SQUARES_HIGH, (int)(levels.squares >> SPLIT));
    LOCAL_ADD(fields + SQUARES_LOW, LOW(levels.squares));
}

// An item is `chunk` samples: a multiple of 8, and few enough for a thread's sum to fit in 32 bits.
KERNEL(THREADS, 4)
levels_partial(uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL int *partials, u64 total, u64 line_len, uint chunk,
               int threshold_squared, int clip_low, int clip_high)
{
    const Limits limits = {threshold_squared, clip_low, clip_high};
    SHARED int fields[2 * FIELDS];
    if (THREAD < 2 * FIELDS) fields[THREAD] = 0;
    BARRIER();
    uint item = first + GROUP;
    Levels even = {BIAS, -BIAS, 0, 0, 0, 0}, odd = even;
    u64 begin = (u64)item * chunk, stop = min(begin + chunk, total);
    for (uint line = begin / line_len; begin < stop; begin = ++line * line_len) {
        u64 end = min((line + 1) * line_len, stop), whole = min((begin + 7) & ~(u64)7, end), rest = max(end & ~(u64)7, whole);
        u64 edge = THREAD < 8 ? begin + THREAD : rest + THREAD - 8;
        IN(int4) vectors = (GLOBAL const int4 *)(samples + whole);
        uint i = THREAD, vector_count = (rest - whole) / 8;
        // Vectors are on their way while the flag is, and while those before them are taken.
        const bool many = i + 3 * THREADS < vector_count;
        const int4 none = {0, 0, 0, 0};
        int4 loaded[4];
        UNROLL for (int k = 0; k < 4; k++) loaded[k] = many ? LOAD_ONCE(vectors + i + k * THREADS) : none;
        if (!valid[line]) continue;
        if (edge < (THREAD < 8 ? whole : end)) {
            if (edge & 1) take_one(&odd, samples[edge], limits);
            else take_one(&even, samples[edge], limits);
        }
        if (many) {
            for (i += 4 * THREADS; i + 3 * THREADS < vector_count; i += 4 * THREADS) {
                int4 next[4];
                UNROLL for (int k = 0; k < 4; k++) next[k] = LOAD_ONCE(vectors + i + k * THREADS);
                UNROLL for (int k = 0; k < 4; k++) take_eight(&even, &odd, loaded[k], limits), loaded[k] = next[k];
            }
            UNROLL for (int k = 0; k < 4; k++) take_eight(&even, &odd, loaded[k], limits);
        }
        for (; i < vector_count; i += THREADS) take_eight(&even, &odd, vectors[i], limits);
    }
    enter(fields, even);
    enter(fields + FIELDS, odd);
    BARRIER();
    if (THREAD < 2 * FIELDS) partials[(u64)item * 2 * FIELDS + THREAD] = fields[THREAD];
}

// The bits of the double m * 2^exponent, for |m| < 2^53. A device need not have doubles.
FUNCTION u64 double_bits(i64 m, int exponent)
{
    u64 size = m < 0 ? -m : m;
    int top = 63 - (int)LEADING_ZEROS(size | 1);
    u64 bits = ((u64)(m < 0) << 63) | ((u64)(1023 + top + exponent) << 52) | ((size << (52 - top)) & (((u64)1 << 52) - 1));
    return m ? bits : 0;
}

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

// One item. It writes ten doubles for each channel, in the order of GPUSTREAM_LEVEL_. The partial sums are padded with
// zeros to whole `rounds` of 32 for each thread, which are loaded without waiting for each other.
KERNEL(THREADS, 1)
levels_total(uint first, uint count, IN(int) partials, GLOBAL u64 *result, uint rounds, uint channels, u64 each_channel)
{
    SHARED i64 table[THREADS];
    int greatest = 0;
    i64 sum = 0;
    _Pragma("unroll 1") for (IN(int) at = partials + THREAD; rounds--; at += 32 * THREADS) {
        UNROLL for (uint k = 0; k < 32; k++) greatest = max(greatest, at[k * THREADS]), sum += at[k * THREADS];
    }
    table[THREAD] = THREAD % FIELDS <= GREATEST ? greatest : sum;
    BARRIER();
    if (THREAD < 2 * FIELDS) {
        greatest = sum = 0;
        UNROLL for (uint i = 0; i < THREADS; i += 2 * FIELDS) greatest = max(greatest, (int)table[i + THREAD]), sum += table[i + THREAD];
        table[THREAD] = THREAD % FIELDS <= GREATEST ? greatest : sum;
    }
    BARRIER();
    if (THREAD >= channels * 10) return;
    i64 mine[FIELDS];
    UNROLL for (uint field = 0; field < FIELDS; field++)
        mine[field] = combine(field, table[THREAD / 10 * FIELDS + field], channels == 1 ? table[FIELDS + field] : 0);
    const uint level = THREAD % 10;
    i64 carried = mine[SQUARES_HIGH] + (mine[SQUARES_LOW] >> SPLIT), high = carried >> (32 - SPLIT);
    i64 low = (uint)(carried << SPLIT) + LOW(mine[SQUARES_LOW]);
    sum = mine[SUM_HIGH] * (1 << SPLIT) + mine[SUM_LOW];
    i64 exact = level == 0 ? BIAS - mine[NEGATED_LEAST] : level == 1 ? mine[GREATEST] - BIAS : level == 4 ? mine[CLIPPED] : level == 5 ? mine[BEYOND]
              : level == 6 ? (i64)each_channel : level == 7 ? sum : level == 8 ? high : low;
    real mean = (level == 2 ? (real)sum : (real)high * 4294967296.0f + (real)low) / (real)each_channel;
    result[THREAD] = level < 4 && !each_channel ? (u64)0x7ff8 << 48 : level == 2 ? real_bits(mean) : level == 3 ? real_bits(sqrt(mean)) : double_bits(exact, 0);
}

// ---- Averages. A record is a row of `width` samples, and each line is cut into `slabs` of `slab_rows` rows.

#define TILE 128
#define LANES (THREADS / 16)

FUNCTION void add_eight(int *sums, int4 v)
{
    sums[0] += low_half(v.x), sums[1] += high_half(v.x), sums[2] += low_half(v.y), sums[3] += high_half(v.y);
    sums[4] += low_half(v.z), sums[5] += high_half(v.z), sums[6] += low_half(v.w), sums[7] += high_half(v.w);
}

// An item is TILE columns of one slab, which has few enough rows for its sums to fit in 32 bits.
KERNEL(THREADS, 4)
average_partial(uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL int *partials, uint width, uint records, uint slabs,
                uint slab_rows)
{
    SHARED int table[LANES][TILE + 1];
    uint tiles = (width + TILE - 1) / TILE, item = first + GROUP, slab = item / tiles, line = slab / slabs, top = slab % slabs * slab_rows;
    uint left = item % tiles * TILE, column = left + THREAD % 16 * 8, row = THREAD / 16;
    uint rows = valid[line] && column < width ? min(slab_rows, records - top) : 0;
    IN(short) corner = samples + ((u64)line * records + top) * width;
    int sums[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    if (width % 8 == 0) {
        for (; row + 7 * LANES < rows; row += 8 * LANES) {
            int4 loaded[8];
            UNROLL for (int k = 0; k < 8; k++) loaded[k] = *(GLOBAL const int4 *)(corner + (u64)(row + k * LANES) * width + column);
            UNROLL for (int k = 0; k < 8; k++) add_eight(sums, loaded[k]);
        }
        for (; row < rows; row += LANES) add_eight(sums, *(GLOBAL const int4 *)(corner + (u64)row * width + column));
    } else {
        for (; row < rows; row += LANES) {
            UNROLL for (uint k = 0; k < 8; k++) sums[k] += column + k < width ? corner[(u64)row * width + column + k] : 0;
        }
    }
    UNROLL for (uint k = 0; k < 8; k++) table[THREAD / 16][THREAD % 16 * 8 + k] = sums[k];
    BARRIER();
    for (uint at = THREAD; at < TILE && left + at < width; at += THREADS) {
        int sum = 0;
        UNROLL for (uint lane = 0; lane < LANES; lane++) sum += table[lane][at];
        partials[(u64)slab * width + left + at] = sum;
    }
}

enum { OF_LINES, AS_BACKGROUND, OF_BUFFER, ONTO_TOTALS };

// An item is 16 columns of one mean record, which sums `slabs` slabs. Those of invalid lines are zero.
KERNEL(THREADS, 4)
average_total(uint first, uint count, IN(int) partials, IN(uint) valid, GLOBAL i64 *totals, GLOBAL float *result, uint width, uint slabs,
              u64 records, uint kind)
{
    SHARED i64 table[LANES][16];
    uint tiles = (width + 15) / 16, item = first + GROUP, row = item / tiles, column = item % tiles * 16 + THREAD % 16;
    i64 sum = 0;
    for (uint slab = THREAD / 16; slab < slabs && column < width; slab += LANES) sum += partials[((u64)row * slabs + slab) * width + column];
    table[THREAD / 16][THREAD % 16] = sum;
    BARRIER();
    if (THREAD >= 16 || column >= width) return;
    UNROLL for (uint lane = 1; lane < LANES; lane++) sum += table[lane][THREAD];
    if (kind == ONTO_TOTALS) sum += totals[column];
    if (kind >= OF_BUFFER) totals[column] = sum;

    // A mean rounded to a float would lose two digits of a fringe on a large offset, so it is an integer and a fraction.
    i64 divisor = records ? records : 1, whole = (i64)rint((real)sum / (real)divisor);
    float fraction = (real)(sum - whole * divisor) / (real)divisor;
    u64 at = (u64)row * width + column;
    if (kind == AS_BACKGROUND) ((GLOBAL float2 *)result)[at] = PAIR((float)whole, fraction);
    else result[at] = (kind == OF_LINES ? valid[row] : records != 0) ? (float)((real)whole + fraction) : NOT_A_NUMBER;
}
