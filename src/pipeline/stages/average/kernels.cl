// Averages, in two kernels. In `average_partial`, many groups each sum some records. `average_total` joins those sums.
//
// A record is a row of `width` samples, and each line is cut into `slabs` slabs of `slab_rows` rows.

// The columns that one group of `average_partial` sums: 8 for each of 16 threads.
#define TILE 128
// A group is so many lanes of 16 threads. The lanes take the rows in turn.
#define LANES (THREADS / 16)

// Adds the eight samples of one vector to eight sums.
FUNCTION void add_vector(int *sums, int4 v)
{
    sums[0] += low_half(v.x);
    sums[1] += high_half(v.x);
    sums[2] += low_half(v.y);
    sums[3] += high_half(v.y);
    sums[4] += low_half(v.z);
    sums[5] += high_half(v.z);
    sums[6] += low_half(v.w);
    sums[7] += high_half(v.w);
}

// An item is TILE columns of one slab. A slab has few enough rows for its sums to fit in 32 bits.
KERNEL(THREADS, 4)
average_partial(uint first, uint count, IN(short) samples, IN(uint) valid, GLOBAL int *partials, uint width,
                uint records, uint slabs, uint slab_rows)
{
    SHARED int table[LANES][TILE + 1];
    uint tiles = (width + TILE - 1) / TILE;
    uint item = first + GROUP;
    uint slab = item / tiles;
    uint line = slab / slabs;
    uint first_row = slab % slabs * slab_rows;
    uint first_column = item % tiles * TILE;
    uint column = first_column + THREAD % 16 * 8;
    uint row = THREAD / 16;
    uint rows = valid[line] && column < width ? min(slab_rows, records - first_row) : 0;
    IN(short) slab_samples = samples + ((u64)line * records + first_row) * width;

    int sums[8] = {0, 0, 0, 0, 0, 0, 0, 0};
    if (width % 8 == 0) {
        // The rows are aligned, so they are read as vectors, with eight loads under way at once.
        for (; row + 7 * LANES < rows; row += 8 * LANES) {
            int4 loaded[8];
            UNROLL for (int k = 0; k < 8; k++) {
                loaded[k] = *(GLOBAL const int4 *)(slab_samples + (u64)(row + k * LANES) * width + column);
            }
            UNROLL for (int k = 0; k < 8; k++) add_vector(sums, loaded[k]);
        }
        for (; row < rows; row += LANES) {
            add_vector(sums, *(GLOBAL const int4 *)(slab_samples + (u64)row * width + column));
        }
    } else {
        for (; row < rows; row += LANES) {
            UNROLL for (uint k = 0; k < 8; k++) {
                sums[k] += column + k < width ? slab_samples[(u64)row * width + column + k] : 0;
            }
        }
    }
    UNROLL for (uint k = 0; k < 8; k++) table[THREAD / 16][THREAD % 16 * 8 + k] = sums[k];
    BARRIER();

    for (uint at = THREAD; at < TILE && first_column + at < width; at += THREADS) {
        int sum = 0;
        UNROLL for (uint lane = 0; lane < LANES; lane++) sum += table[lane][at];
        partials[(u64)slab * width + first_column + at] = sum;
    }
}

// What `average_total` makes of its sums. `MeanKind` in gpu.rs describes each.
enum { OF_LINES, AS_BACKGROUND, OF_BUFFER, ONTO_TOTALS };

// An item is 16 columns of one mean record, which joins `slabs` partial sums. The partial sums of invalid lines are zero.
KERNEL(THREADS, 4)
average_total(uint first, uint count, IN(int) partials, IN(uint) valid, GLOBAL i64 *totals, GLOBAL float *result,
              uint width, uint slabs, u64 records, uint kind)
{
    SHARED i64 table[LANES][16];
    uint tiles = (width + 15) / 16;
    uint item = first + GROUP;
    uint row = item / tiles;
    uint column = item % tiles * 16 + THREAD % 16;
    i64 sum = 0;
    for (uint slab = THREAD / 16; slab < slabs && column < width; slab += LANES) {
        sum += partials[((u64)row * slabs + slab) * width + column];
    }
    table[THREAD / 16][THREAD % 16] = sum;
    BARRIER();

    // The first lane joins the sums of all lanes.
    if (THREAD >= 16 || column >= width) return;
    UNROLL for (uint lane = 1; lane < LANES; lane++) sum += table[lane][THREAD];
    if (kind == ONTO_TOTALS) sum += totals[column];
    if (kind >= OF_BUFFER) totals[column] = sum;

    // A mean rounded to a float would lose two digits of a fringe on a large offset, so it is an integer and a fraction.
    i64 divisor = records ? records : 1;
    i64 whole = (i64)rint((real)sum / (real)divisor);
    float fraction = (real)(sum - whole * divisor) / (real)divisor;
    u64 at = (u64)row * width + column;
    if (kind == AS_BACKGROUND) {
        ((GLOBAL float2 *)result)[at] = PAIR((float)whole, fraction);
    } else {
        result[at] = (kind == OF_LINES ? valid[row] : records != 0) ? (float)((real)whole + fraction) : NOT_A_NUMBER;
    }
}
