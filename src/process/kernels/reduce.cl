// Levels and averages, each in two stages: partial sums by many groups, and then their total.

FUNCTION int low_half(int pair) { return (short)pair; }
FUNCTION int high_half(int pair) { return pair >> 16; }

// ---- Levels. Even and odd samples are kept apart: with two channels, they are A and B.

// The first two are combined by maximum, and the rest by sum. Squares are summed as two halves, so as never to overflow.
enum { NEGATED_LEAST, GREATEST, CLIPPED, BEYOND, SUM, SQUARES_HIGH, SQUARES_LOW, FIELDS };
#define NOTHING (-65536)

typedef struct {
    int least, greatest, clipped, beyond, sum;
    u64 squares;
} Levels;

FUNCTION void take_one(Levels *levels, int sample, int threshold_squared)
{
    levels->least = min(levels->least, sample);
    levels->greatest = max(levels->greatest, sample);
    levels->clipped += sample == -32768 || sample == 32767;
    levels->beyond += sample * sample >= threshold_squared;
    levels->sum += sample;
    levels->squares += (uint)(sample * sample);
}

FUNCTION void take_four(Levels *levels, int a, int b, int c, int d, int threshold_squared)
{
    int least = min(min(a, b), min(c, d)), greatest = max(max(a, b), max(c, d));
    levels->least = min(levels->least, least);
    levels->greatest = max(levels->greatest, greatest);
    if (least == -32768 || greatest == 32767)
        levels->clipped += (a == -32768 || a == 32767) + (b == -32768 || b == 32767) + (c == -32768 || c == 32767) + (d == -32768 || d == 32767);
    // The sign of a difference counts those below the threshold.
    levels->beyond += 4 + ((a * a - threshold_squared) >> 31) + ((b * b - threshold_squared) >> 31) + ((c * c - threshold_squared) >> 31)
                      + ((d * d - threshold_squared) >> 31);
    levels->sum += a + b + c + d;
    levels->squares += (u64)((uint)(a * a) + (uint)(b * b)) + ((uint)(c * c) + (uint)(d * d));
}

FUNCTION void take_eight(Levels *even, Levels *odd, int4 v, int threshold_squared)
{
    take_four(even, low_half(v.x), low_half(v.y), low_half(v.z), low_half(v.w), threshold_squared);
    take_four(odd, high_half(v.x), high_half(v.y), high_half(v.z), high_half(v.w), threshold_squared);
}

FUNCTION i64 combine(uint row, i64 a, i64 b) { return row % FIELDS <= GREATEST ? (a > b ? a : b) : a + b; }

// Combines each row of `table` into its first entry.
FUNCTION void combine_rows(LOCAL i64 *table)
{
    BARRIER();
    for (uint task = THREAD; task < 2 * FIELDS * 16; task += THREADS) {
        LOCAL i64 *row = table + task / 16 * THREADS + task % 16;
        i64 total = row[0];
        UNROLL for (uint i = 16; i < THREADS; i += 16) total = combine(task / 16, total, row[i]);
        row[0] = total;
    }
    BARRIER();
    if (THREAD < 2 * FIELDS) {
        LOCAL i64 *row = table + THREAD * THREADS;
        i64 total = row[0];
        UNROLL for (uint i = 1; i < 16; i++) total = combine(THREAD, total, row[i]);
        row[0] = total;
    }
    BARRIER();
}

FUNCTION void enter(LOCAL i64 *column, Levels levels)
{
    column[NEGATED_LEAST * THREADS] = -levels.least;
    column[GREATEST * THREADS] = levels.greatest;
    column[CLIPPED * THREADS] = levels.clipped;
    column[BEYOND * THREADS] = levels.beyond;
    column[SUM * THREADS] = levels.sum;
    column[SQUARES_HIGH * THREADS] = levels.squares >> 32;
    column[SQUARES_LOW * THREADS] = (uint)levels.squares;
}

// An item is `chunk` samples: a multiple of 8, and few enough for a thread's sum to fit in 32 bits.
KERNEL(THREADS, 4)
levels_partial(uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL i64 *partials, u64 total, u64 line_len, uint chunk,
               uint threshold_squared)
{
    SHARED i64 table[2 * FIELDS * THREADS];
    uint item = first + GROUP;
    Levels even = {-NOTHING, NOTHING, 0, 0, 0, 0}, odd = even;
    u64 begin = (u64)item * chunk, stop = min(begin + chunk, total);
    for (uint line = begin / line_len; begin < stop; begin = ++line * line_len) {
        if (!valid[line]) continue;
        u64 end = min((line + 1) * line_len, stop), whole = min((begin + 7) & ~(u64)7, end), rest = max(end & ~(u64)7, whole);
        u64 edge = THREAD < 8 ? begin + THREAD : rest + THREAD - 8;
        if (edge < (THREAD < 8 ? whole : end)) {
            if (edge & 1) take_one(&odd, samples[edge], threshold_squared);
            else take_one(&even, samples[edge], threshold_squared);
        }
        IN(int4) vectors = (GLOBAL const int4 *)(samples + whole);
        uint i = THREAD, vector_count = (rest - whole) / 8;
        for (; i + 3 * THREADS < vector_count; i += 4 * THREADS) {
            int4 loaded[4];
            UNROLL for (int k = 0; k < 4; k++) loaded[k] = vectors[i + k * THREADS];
            UNROLL for (int k = 0; k < 4; k++) take_eight(&even, &odd, loaded[k], threshold_squared);
        }
        for (; i < vector_count; i += THREADS) take_eight(&even, &odd, vectors[i], threshold_squared);
    }
    enter(table + THREAD, even);
    enter(table + FIELDS * THREADS + THREAD, odd);
    combine_rows(table);
    if (THREAD < 2 * FIELDS) partials[(u64)item * 2 * FIELDS + THREAD] = table[THREAD * THREADS];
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
    int exponent;
    real fraction = frexp(value, &exponent);
    return double_bits((i64)ldexp(fraction, 53), exponent - 53);
}

// One item. It writes ten doubles for each channel, in the order of GPUSTREAM_LEVEL_.
KERNEL(THREADS, 1)
levels_total(uint first, uint count, IN(i64) partials, GLOBAL u64 *result, uint items, uint channels, u64 each_channel)
{
    SHARED i64 table[2 * FIELDS * THREADS];
    i64 totals[2 * FIELDS];
    UNROLL for (uint row = 0; row < 2 * FIELDS; row++) totals[row] = row % FIELDS <= GREATEST ? NOTHING : 0;
    for (uint item = THREAD; item < items; item += THREADS) {
        UNROLL for (uint row = 0; row < 2 * FIELDS; row++) totals[row] = combine(row, totals[row], partials[(u64)item * 2 * FIELDS + row]);
    }
    UNROLL for (uint row = 0; row < 2 * FIELDS; row++) table[row * THREADS + THREAD] = totals[row];
    combine_rows(table);
    if (THREAD >= channels) return;
    i64 mine[FIELDS];
    UNROLL for (uint row = 0; row < FIELDS; row++) {
        i64 own = table[(THREAD * FIELDS + row) * THREADS];
        mine[row] = channels == 1 ? combine(row, own, table[(FIELDS + row) * THREADS]) : own;
    }
    i64 high = mine[SQUARES_HIGH] + (mine[SQUARES_LOW] >> 32), low = (uint)mine[SQUARES_LOW];
    u64 none = (u64)0x7ff8 << 48;
    GLOBAL u64 *out = result + THREAD * 10;
    out[0] = each_channel ? double_bits(-mine[NEGATED_LEAST], 0) : none;
    out[1] = each_channel ? double_bits(mine[GREATEST], 0) : none;
    out[2] = each_channel ? real_bits((real)mine[SUM] / (real)each_channel) : none;
    out[3] = each_channel ? real_bits(sqrt((ldexp((real)high, 32) + (real)low) / (real)each_channel)) : none;
    out[4] = double_bits(mine[CLIPPED], 0);
    out[5] = double_bits(mine[BEYOND], 0);
    out[6] = double_bits(each_channel, 0);
    out[7] = double_bits(mine[SUM], 0);
    out[8] = double_bits(high, 0);
    out[9] = double_bits(low, 0);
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
