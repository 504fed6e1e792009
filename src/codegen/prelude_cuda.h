// What every kernel for NVRTC begins with. It gives CUDA the names that OpenCL has.

typedef long long i64;
typedef unsigned char uchar;
typedef unsigned int uint;
#define GLOBAL
#define FUNCTION static __device__ __forceinline__
#define get_local_id(dimension) threadIdx.x
#define get_group_id(dimension) blockIdx.x
#define get_num_groups(dimension) gridDim.x
#define as_float __int_as_float
#define as_double __longlong_as_double
#define native_log2 __log2f
#define mad fmaf
#define NAN as_float(0x7fc00000)
#define INFINITY as_float(0x7f800000)
