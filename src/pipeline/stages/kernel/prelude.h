// What a user's code can rely on, on both CUDA and OpenCL.

#define complex(re, im) make_float2((float)(re), (float)(im))

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif

#ifdef __OPENCL_VERSION__
// OpenCL lacks C's names for the functions of floats.
#define acosf(x) acos((float)(x))
#define asinf(x) asin((float)(x))
#define atanf(x) atan((float)(x))
#define ceilf(x) ceil((float)(x))
#define cosf(x) cos((float)(x))
#define expf(x) exp((float)(x))
#define fabsf(x) fabs((float)(x))
#define floorf(x) floor((float)(x))
#define log10f(x) log10((float)(x))
#define log2f(x) log2((float)(x))
#define logf(x) log((float)(x))
#define rintf(x) rint((float)(x))
#define roundf(x) round((float)(x))
#define sinf(x) sin((float)(x))
#define sqrtf(x) sqrt((float)(x))
#define tanf(x) tan((float)(x))
#define tanhf(x) tanh((float)(x))
#define atan2f(y, x) atan2((float)(y), (float)(x))
#define fmaxf(x, y) fmax((float)(x), (float)(y))
#define fminf(x, y) fmin((float)(x), (float)(y))
#define fmodf(x, y) fmod((float)(x), (float)(y))
#define hypotf(x, y) hypot((float)(x), (float)(y))
#define powf(x, y) pow((float)(x), (float)(y))
// OpenCL's `abs` takes only integers, and gives an unsigned one.
#undef abs
#define abs(x) ((x) < 0 ? -(x) : (x))
#endif
