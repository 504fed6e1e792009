// What a user's code can rely on. It means the same on CUDA and on OpenCL.

#define complex(re, im) make_float2((float)(re), (float)(im))

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif

// The compilers' own versions of these three refuse a mix of integers and floats.
#undef abs
#undef min
#undef max
#define abs(x) ((x) < 0 ? -(x) : (x))
#define min(x, y) ((x) < (y) ? (x) : (y))
#define max(x, y) ((x) > (y) ? (x) : (y))
