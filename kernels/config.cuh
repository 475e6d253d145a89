// The annotations that let one source compile for the GPU and, under a plain C++ compiler, for the host alone.
#pragma once

#ifdef __CUDACC__
#define SLABKIT_HD __host__ __device__
#else
#define SLABKIT_HD
#endif

// The backend of a source that serves several. The build sets it; by default it is the best that this compiler has.
#if !defined(SLABKIT_BACKEND) && defined(__CUDACC__)
#define SLABKIT_BACKEND slabkit::gpu
#elif !defined(SLABKIT_BACKEND)
#define SLABKIT_BACKEND slabkit::cpu
#endif

#define SLABKIT_NOINLINE SLABKIT_HD __attribute__((noinline))

// Marks a function in a header that defines a SLABKIT_HD lambda. nvcc keeps such a lambda's host half in variables of
// each translation unit. If one unit inlines the function while the linker takes its callees from another, they read
// variables that were never set, and crash. Keeping the function whole makes the linker take all from the same unit.
#if defined(__CUDACC__) && defined(__clang__)
#define SLABKIT_HOLDS_LAMBDA __attribute__((noinline))
#elif defined(__CUDACC__)
#define SLABKIT_HOLDS_LAMBDA __attribute__((noipa))
#else
#define SLABKIT_HOLDS_LAMBDA
#endif

// A constant of class type that device code may bind a reference to.
#ifdef __CUDA_ARCH__
#define SLABKIT_CONSTANT __device__ constexpr
#else
#define SLABKIT_CONSTANT inline constexpr
#endif

// On the device, an array stays in registers only if its loops are unrolled and the functions that share it inlined.
#ifdef __CUDA_ARCH__
#define SLABKIT_INLINE SLABKIT_HD __forceinline__
#define SLABKIT_UNROLL _Pragma("unroll")
#define SLABKIT_ROLLED _Pragma("unroll 1")
#else
#define SLABKIT_INLINE SLABKIT_HD inline
#define SLABKIT_UNROLL
#define SLABKIT_ROLLED
#endif
