#pragma once

#if __cplusplus < 202002L
#error "gnomon: needs C++20: compile with -std=c++20"
// Only a missing file stops the compiler before the thousands of errors that would follow.
#include <gnomon/needs-c++20>
#endif

#if !defined(__cpp_exceptions)
#error "gnomon: reports every failure by an exception: compile without -fno-exceptions"
#include <gnomon/needs-exceptions>
#endif

// CUDA 12 compiles for 5.2 unless told otherwise.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#error "gnomon: needs compute capability 7.5 or more: set -arch, or CMAKE_CUDA_ARCHITECTURES"
#endif

#include <cstdint>

// Code that handles SIMD packs must end up inside the loop compiled for their instruction set.
// g++ does that through the loop's `flatten`, in half the time that forcing each level takes.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define GNOMON_DETAIL_FORCED __attribute__((always_inline))
#else
#define GNOMON_DETAIL_FORCED
#endif

// Left as calls, packs are a hundred times slower. So in an unoptimised build g++ still optimises
// the library's loops, but nothing of the user's. It inlines only between functions with equal
// options.
// GNOMON_DETAIL_PLAIN_LOOPS is for stepping through them, and for tests that take longer to build
// than to run.
#if !defined(__OPTIMIZE__) && !defined(__CUDA_ARCH__) && !defined(__clang__) && \
    !defined(GNOMON_DETAIL_PLAIN_LOOPS)
#if defined(__SANITIZE_ADDRESS__)
// With the sanitizers' checks in a long loop, the analysis of its pointers takes half an hour.
#define GNOMON_DETAIL_HOT __attribute__((optimize("O1", "inline", "no-tree-pta")))
#else
#define GNOMON_DETAIL_HOT __attribute__((optimize("O1", "inline")))
#endif
#define GNOMON_DETAIL_LAMBDA __attribute__((always_inline))
#else
#define GNOMON_DETAIL_HOT
#define GNOMON_DETAIL_LAMBDA GNOMON_DETAIL_FORCED
#endif

#if defined(__CUDACC__)
/// Marks a function that both devices run.
#define GNOMON_XINLINE __host__ __device__ inline GNOMON_DETAIL_FORCED
#define GNOMON_DETAIL_DEVICE __device__ inline GNOMON_DETAIL_FORCED
#define GNOMON_DETAIL_COLD __host__ __device__ __noinline__ inline
#else
#define GNOMON_XINLINE inline GNOMON_DETAIL_FORCED
#define GNOMON_DETAIL_COLD __attribute__((noinline, cold)) inline
#endif

// The library's own GNOMON_XINLINE.
#define GNOMON_DETAIL_INLINE GNOMON_XINLINE GNOMON_DETAIL_HOT

// Surround code that runs once for a plan, or once for much work. Every header-only file compiles
// it, which takes g++ half as long at -O1, and less again without three passes that gain it little.
// Under fast math g++ would then inline nothing into that code.
#if defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__NVCC__) && !__FINITE_MATH_ONLY__ && \
    !defined(GNOMON_DETAIL_BUILDS_LIBRARY)
#define GNOMON_DETAIL_BEGIN_RARE_CODE \
  _Pragma("GCC push_options")         \
      _Pragma("GCC optimize(\"O1,no-tree-pta,no-tree-loop-optimize,no-tree-dominator-opts\")")
#define GNOMON_DETAIL_END_RARE_CODE _Pragma("GCC pop_options")
#else
#define GNOMON_DETAIL_BEGIN_RARE_CODE
#define GNOMON_DETAIL_END_RARE_CODE
#endif

// Fills in a formula's tables. It depends only on ranks, so that a file's formulas share one copy.
// g++ must not merge its narrow loads, which would stall on the stores just before them.
#if defined(__clang__)
#define GNOMON_DETAIL_FILLS __attribute__((noinline))
#else
#define GNOMON_DETAIL_FILLS __attribute__((noinline, optimize("no-tree-slp-vectorize")))
#endif

// A step in building a formula that only passes its operands on.
#if defined(__OPTIMIZE__)
#define GNOMON_DETAIL_BUILDS __attribute__((always_inline)) inline
#else
#define GNOMON_DETAIL_BUILDS inline
#endif

#if defined(__CUDA_ARCH__)
#define GNOMON_DETAIL_UNROLL _Pragma("unroll")
#define GNOMON_DETAIL_NO_UNROLL _Pragma("unroll 1")
#else
#define GNOMON_DETAIL_UNROLL
#define GNOMON_DETAIL_NO_UNROLL
#endif

// Arrays of slots stay in registers only if every loop over them is unrolled. nvcc's front end does
// not know GCC's pragma, but passes it on.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define GNOMON_DETAIL_UNROLL_SLOTS _Pragma("unroll")
#elif defined(__NVCC__)
#define GNOMON_DETAIL_UNROLL_SLOTS                                                        \
  _Pragma("nv_diagnostic push") _Pragma("nv_diag_suppress 1675") _Pragma("GCC unroll 64") \
      _Pragma("nv_diagnostic pop")
#else
#define GNOMON_DETAIL_UNROLL_SLOTS _Pragma("GCC unroll 64")
#endif

// Lets a function for both devices call a user's host-only code when it is only run on the host.
#if defined(__NVCC__)
#define GNOMON_DETAIL_MAY_CALL_HOST _Pragma("nv_exec_check_disable")
#else
#define GNOMON_DETAIL_MAY_CALL_HOST
#endif

// Keeps a variable, a function's statics or an exception's type one for the whole process, across
// shared libraries that hide their symbols.
#define GNOMON_DETAIL_SHARED __attribute__((visibility("default")))

// Marks the definition of a function that does not depend on a formula, and that a header declares
// apart. With GNOMON_COMPILED a program sees only the declaration, and links `gnomon::compiled`.
// The library's copy is weak, so that it links beside those of header-only files. nvcc makes the
// declaration inline too, after which g++ warns of `noinline`.
#if defined(GNOMON_DETAIL_BUILDS_LIBRARY)
#define GNOMON_DETAIL_ENTRY __attribute__((weak))
#elif defined(__NVCC__)
#define GNOMON_DETAIL_ENTRY inline
#else
#define GNOMON_DETAIL_ENTRY __attribute__((noinline)) inline
#endif

namespace gnomon {

using index_t = std::int64_t;

// A variable template is no more visible than its arguments.
struct GNOMON_DETAIL_SHARED cpu {};
struct GNOMON_DETAIL_SHARED gpu {};

namespace detail {

inline constexpr int kMaxRank = 8;

/// The device of an expression that reads no tensor, such as `arange`.
struct AnyDevice {};

template <class...>
inline constexpr bool kNever = false;

template <class T>
GNOMON_DETAIL_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
GNOMON_DETAIL_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
GNOMON_DETAIL_INLINE constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

template <class... Rest>
GNOMON_DETAIL_INLINE constexpr int largest(int first, Rest... rest) {
  ((first = greater(first, rest)), ...);
  return first;
}

GNOMON_DETAIL_INLINE constexpr index_t magnitude(index_t value) {
  return value < 0 ? -value : value;
}

/// `a / b`, by the far cheaper division of 32 bits where that will do.
GNOMON_DETAIL_INLINE constexpr index_t quick_quotient(index_t a, index_t b) {
  return ((a | b) >> 32) == 0 ? static_cast<unsigned>(a) / static_cast<unsigned>(b) : a / b;
}

GNOMON_DETAIL_INLINE constexpr index_t divide_up(index_t count, index_t divisor) {
  return (count + divisor - 1) / divisor;
}

/// The length of the fewest equal parts of at most `most` that cover `count`.
GNOMON_DETAIL_INLINE constexpr index_t even_part(index_t count, index_t most) {
  return divide_up(count, divide_up(count, most));
}

GNOMON_DETAIL_INLINE constexpr index_t round_up(index_t count, index_t multiple) {
  return divide_up(count, multiple) * multiple;
}

template <class T>
inline constexpr int kSizeOf = static_cast<int>(sizeof(T));

}  // namespace detail
}  // namespace gnomon
