// What every kernel for OpenCL begins with.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef long i64;
#define GLOBAL __global
#define FUNCTION static inline
#define make_int2 (int2)
#define make_int4 (int4)
#define make_long2 (long2)
#define make_float2 (float2)
#define make_float4 (float4)
#define make_double2 (double2)

// The bits of the double that equals mantissa * 2^exponent, for |mantissa| < 2^53. It needs no doubles.
FUNCTION i64 bits_of_scaled_integer(i64 mantissa, int exponent)
{
    if (mantissa == 0) return 0;
    ulong magnitude = abs(mantissa);
    int top_bit = 63 - (int)clz(magnitude);
    ulong sign = (ulong)(mantissa < 0) << 63;
    ulong biased_exponent = (ulong)(1023 + top_bit + exponent) << 52;
    ulong fraction = (magnitude << (52 - top_bit)) & (((ulong)1 << 52) - 1);
    return sign | biased_exponent | fraction;
}

// The bits of the double that equals a finite float. It needs no doubles.
FUNCTION i64 bits_of_widened_float(float value)
{
    int exponent;
    float fraction = frexp(value, &exponent);
    return bits_of_scaled_integer((i64)ldexp(fraction, 24), exponent - 24);
}
