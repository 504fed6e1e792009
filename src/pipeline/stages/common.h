// The types and macros that let one source compile as both CUDA and OpenCL C 1.2. Every program begins with this file.
//
// A group is a CUDA block or an OpenCL work-group. Each kernel divides its work into items, and one launch covers
// `count` items from `first`, so that the host can split the work into short launches.
//
// Results repeat bit for bit, because no kernel uses a global atomic, every barrier is reached by its whole group, and
// only integers are summed across threads.

#ifdef __CUDACC__
typedef unsigned char uchar;
typedef unsigned int uint;
typedef long long i64;
typedef unsigned long long u64;
typedef double real;
// A kernel has groups of `threads` threads, and `resident` of those groups should fit on one compute unit.
#define KERNEL(threads, resident) extern "C" __global__ __launch_bounds__(threads, resident) void
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define IN(type) const type *__restrict__
#define LOCAL
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define PAIR make_float2
#define LOG2 __log2f
#define MAD fmaf
// This load marks its data as the first to leave the cache, which makes a long read 3% faster.
#define LOAD_ONCE __ldcs
#define LOCAL_ADD atomicAdd
#define LOCAL_MAX atomicMax
#define NOT_A_NUMBER __int_as_float(0x7fc00000)
#define LEADING_ZEROS __clzll
#define AS_FLOAT __int_as_float
#else
typedef long i64;
typedef ulong u64;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif
#define KERNEL(threads, resident) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define IN(type) __global const type *restrict
#define LOCAL __local
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | GLOBAL_FENCE)
#define THREAD ((uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
#define GROUPS ((uint)get_num_groups(0))
#define PAIR(x, y) ((float2)(x, y))
#define LOG2 native_log2
#define MAD mad
#define LOAD_ONCE(at) (*(at))
#define LOCAL_ADD atomic_add
#define LOCAL_MAX atomic_max
#define NOT_A_NUMBER NAN
#define LEADING_ZEROS clz
#define AS_FLOAT as_float
// Only the threads of `spectrum_any` exchange data through global memory.
#ifdef ANY_LENGTH
#define GLOBAL_FENCE CLK_GLOBAL_MEM_FENCE
#else
#define GLOBAL_FENCE 0
#endif
#endif

#define UNROLL _Pragma("unroll")

// The threads in a group, for every kernel but the tuned spectra.
#ifndef THREADS
#define THREADS 256
#endif

// The first and the second of two int16 samples that were loaded as one int.
FUNCTION int low_half(int pair) { return (short)pair; }
FUNCTION int high_half(int pair) { return pair >> 16; }
