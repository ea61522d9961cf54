#pragma once

#include <type_traits>

#include <gnomon/core/libm.hpp>
#include <gnomon/core/types.hpp>
#include <gnomon/simd/float_format.hpp>
#include <gnomon/simd/walk.hpp>

GNOMON_DETAIL_BEGIN_IEEE_MATH

// Packs as plain arrays: the values of one GPU thread, or a single value on the CPU.
// They offer the same functions as the vector packs of `pack.inc`.
namespace gnomon::detail::serial {

/// Integers wrap where C++ would leave overflow undefined.
template <class T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T> && std::is_signed_v<T>,
                                             std::make_unsigned<T>, std::type_identity<T>>::type;

/// Whether there is a NaN that a comparison, as it was compiled, may overlook.
template <class T>
GNOMON_DETAIL_INLINE bool hides_nan(T x, T y) {
  return kFastMath && (is_nan(x) || is_nan(y));
}

template <class T, int W>
struct Pack;

template <class R, class Function, int W, class... T>
GNOMON_DETAIL_INLINE Pack<R, W> lanewise(const Function& function, const Pack<T, W>&... packs) {
  Pack<R, W> result;
  GNOMON_DETAIL_UNROLL
  for (int k = 0; k < W; ++k) result.set(k, static_cast<R>(function(packs[k]...)));
  return result;
}

template <class T, int W>
struct Pack {
  using Value = T;
  using Mask = Pack<bool, W>;
  static constexpr int lanes = W;

  T values[W];

  Pack() = default;
  GNOMON_DETAIL_INLINE Pack(T value) {
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) values[k] = value;
  }

  GNOMON_DETAIL_INLINE T operator[](int k) const { return values[k]; }
  GNOMON_DETAIL_INLINE void set(int k, T value) { values[k] = value; }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators
#define GNOMON_DETAIL_OPERATOR(Result, Operand, op, formula)                              \
  GNOMON_DETAIL_INLINE friend Pack<Result, W> operator op(const Pack& a, const Pack& b) { \
    Pack<Result, W> result;                                                               \
    GNOMON_DETAIL_UNROLL                                                                  \
    for (int k = 0; k < W; ++k) {                                                         \
      const auto x = opaque_number(static_cast<Operand>(a[k]));                           \
      const auto y = opaque_number(static_cast<Operand>(b[k]));                           \
      result.set(k, static_cast<Result>(formula));                                        \
    }                                                                                     \
    return result;                                                                        \
  }
  GNOMON_DETAIL_OPERATOR(T, Wrapping<T>, +, x + y)
  GNOMON_DETAIL_OPERATOR(T, Wrapping<T>, -, x - y)
  GNOMON_DETAIL_OPERATOR(T, Wrapping<T>, *, (x * y))
  GNOMON_DETAIL_OPERATOR(T, T, /, libm::quotient(x, y))
  GNOMON_DETAIL_OPERATOR(T, decltype(+T{}), &, (x & y))
  GNOMON_DETAIL_OPERATOR(T, decltype(+T{}), |, x | y)
  GNOMON_DETAIL_OPERATOR(T, decltype(+T{}), ^, x ^ y)
  GNOMON_DETAIL_OPERATOR(bool, T, <, x < y && !hides_nan(x, y))
  GNOMON_DETAIL_OPERATOR(bool, T, <=, x <= y && !hides_nan(x, y))
  GNOMON_DETAIL_OPERATOR(bool, T, >, x > y && !hides_nan(x, y))
  GNOMON_DETAIL_OPERATOR(bool, T, >=, x >= y && !hides_nan(x, y))
  GNOMON_DETAIL_OPERATOR(bool, T, ==, x == y && !hides_nan(x, y))
  GNOMON_DETAIL_OPERATOR(bool, T, !=, x != y || hides_nan(x, y))
#undef GNOMON_DETAIL_OPERATOR
  // NOLINTEND(bugprone-macro-parentheses)

  GNOMON_DETAIL_INLINE friend Pack operator-(const Pack& a) {
    return lanewise<T>([](T x) { return -static_cast<Wrapping<T>>(x); }, a);
  }
  GNOMON_DETAIL_INLINE friend Pack operator!(const Pack& a) {
    return lanewise<T>([](T x) { return !x; }, a);
  }
  GNOMON_DETAIL_INLINE friend Pack operator<<(const Pack& a, int bits) {
    return lanewise<T>([bits](T x) { return static_cast<Wrapping<T>>(x) << bits; }, a);
  }
  GNOMON_DETAIL_INLINE friend Pack operator>>(const Pack& a, int bits) {
    return lanewise<T>([bits](T x) { return x >> bits; }, a);
  }
  GNOMON_DETAIL_INLINE friend Pack choose(const Mask& mask, const Pack& a, const Pack& b) {
    return lanewise<T>([](bool first, T x, T y) { return first ? x : y; }, mask, a, b);
  }
};

template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> loaded_whole(const Pack<T, W>& pack) {
  return pack;
}

template <class U, class T, int W>
GNOMON_DETAIL_INLINE Pack<U, W> convert(const Pack<T, W>& pack) {
  if constexpr (std::is_same_v<U, bool> && kFloating<T>) {
    return pack != T{0};
  } else {
    return lanewise<U>([](T x) { return opaque_number(x); }, pack);
  }
}

template <class U, class T, int W>
GNOMON_DETAIL_INLINE Pack<U, W> reinterpret(const Pack<T, W>& pack) {
  return lanewise<U>([](T x) { return bits_as<U>(x); }, pack);
}

template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> shifted_right(const Pack<T, W>& pack, int bits) {
  return lanewise<T>([bits](T x) { return static_cast<Wrapping<T>>(x) >> bits; }, pack);
}

#define GNOMON_DETAIL_FUNCTION(name, formula)                    \
  template <class T, int W>                                      \
  GNOMON_DETAIL_INLINE Pack<T, W> name(const Pack<T, W>& pack) { \
    return lanewise<T>([](T x) { return formula; }, pack);       \
  }
GNOMON_DETAIL_FUNCTION(fabs, libm::fabs(x))
GNOMON_DETAIL_FUNCTION(sqrt, libm::sqrt(x))
GNOMON_DETAIL_FUNCTION(floor, libm::floor(x))
GNOMON_DETAIL_FUNCTION(ceil, libm::ceil(x))
GNOMON_DETAIL_FUNCTION(round, libm::round(x))
GNOMON_DETAIL_FUNCTION(exp, libm::exp(x))
GNOMON_DETAIL_FUNCTION(exp_of_negative, libm::exp(x))
GNOMON_DETAIL_FUNCTION(exp2_of_negative, libm::exp2(x))
GNOMON_DETAIL_FUNCTION(expm1, libm::expm1(x))
GNOMON_DETAIL_FUNCTION(log, libm::log(x))
GNOMON_DETAIL_FUNCTION(log1p, libm::log1p(x))
GNOMON_DETAIL_FUNCTION(tanh, libm::tanh(x))
GNOMON_DETAIL_FUNCTION(sin, libm::sin(x))
GNOMON_DETAIL_FUNCTION(cos, libm::cos(x))
GNOMON_DETAIL_FUNCTION(erf, libm::erf(x))
#if defined(__CUDA_ARCH__)
GNOMON_DETAIL_FUNCTION(rsqrt, ::rsqrt(x))
#else
GNOMON_DETAIL_FUNCTION(rsqrt, libm::quotient(T{1}, libm::sqrt(x)))
#endif
#undef GNOMON_DETAIL_FUNCTION

template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> pow(const Pack<T, W>& base, const Pack<T, W>& exponent) {
  return lanewise<T>([](T x, T y) { return libm::pow(x, y); }, base, exponent);
}

template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> fmod(const Pack<T, W>& a, const Pack<T, W>& b) {
  return lanewise<T>([](T x, T y) { return libm::fmod(x, y); }, a, b);
}

/// The nearest values of a 16-bit type.
template <class Short, int W>
GNOMON_DETAIL_INLINE Pack<float, W> rounded_to(const Pack<float, W>& pack) {
  return lanewise<float>([](float x) { return Short(x); }, pack);
}

// NOLINTBEGIN(misc-redundant-expression): `b != b` finds NaN, with no branch
template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> maximum_of(const Pack<T, W>& a, const Pack<T, W>& b) {
  return choose((b != b) | (b > a), b, a);
}

template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> minimum_of(const Pack<T, W>& a, const Pack<T, W>& b) {
  return choose((b != b) | (b < a), b, a);
}
// NOLINTEND(misc-redundant-expression)

/// `value` if it is larger than `total`, which is no NaN.
template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> larger_number(const Pack<T, W>& total, const Pack<T, W>& value) {
  return lanewise<T>([](T x, T y) { return hides_nan(x, y) ? x : libm::fmax(x, y); }, total, value);
}

/// `a - b` for a rounded `a`: a product in `a` is not fused into the subtraction.
template <class T, int W>
GNOMON_DETAIL_INLINE Pack<T, W> unfused_difference(const Pack<T, W>& a, const Pack<T, W>& b) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::is_same_v<T, float>) {
    return lanewise<T>([](T x, T y) { return __fsub_rn(x, y); }, a, b);
  } else {
    return lanewise<T>([](T x, T y) { return __dsub_rn(x, y); }, a, b);
  }
#else
  return lanewise<T>(
      [](T x, T y) {
        const volatile T rounded = x;
        return rounded - y;
      },
      a, b);
#endif
}

#if defined(__CUDA_ARCH__)
/// `x` times the normal distribution function, in half the instructions that `erf` would take.
template <int W>
GNOMON_DETAIL_DEVICE Pack<float, W> exact_gelu(const Pack<float, W>& pack) {
  return lanewise<float>(
      [](float x) {
        constexpr auto c = FloatFormat<float>::log2_normal_tail;
        const float size = fminf(fabsf(x), FloatFormat<float>::normal_tail_is_zero_from);
        float tail = c[8];
        GNOMON_DETAIL_UNROLL
        for (int k = 7; k >= 0; --k) tail = tail * size + c[k];
        asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(tail));
        return fmaf(-size, tail, x < 0 ? 0 : x);
      },
      pack);
}
#endif

/// Makes, loads and stores packs of W lanes.
template <class xpu, int W>
struct Unit {
  using Device = xpu;
  template <class T>
  using Pack = serial::Pack<T, W>;
  static constexpr int lanes = W;

  /// Holds a pack of any type. The compiler drops the members that are not used.
  struct Cell : Pack<bool>,
                Pack<float>,
                Pack<double>,
                Pack<std::int32_t>,
                Pack<std::int64_t>,
                Pack<std::uint32_t>,
                Pack<std::uint64_t> {};

  template <class T>
  GNOMON_DETAIL_INLINE static Cell to_cell(const Pack<T>& pack) {
    Cell cell{};
    static_cast<Pack<T>&>(cell) = pack;
    return cell;
  }

  template <class T>
  GNOMON_DETAIL_INLINE static Pack<T> from_cell(const Cell& cell) {
    return cell;
  }

  GNOMON_DETAIL_INLINE static Pack<std::int32_t> iota() {
    Pack<std::int32_t> result;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) result.set(k, k);
    return result;
  }

  GNOMON_DETAIL_INLINE static Pack<bool> between(int begin, int end) {
    return (iota() >= begin) & (iota() < end);
  }

  /// W adjacent elements, aligned so that they move in accesses of up to 16 bytes.
  template <class T>
  struct alignas(lesser<std::size_t>(W * sizeof(T), 16)) Block {
    T elements[W];
  };

  template <class T>
  GNOMON_DETAIL_INLINE static Pack<Lane<T>> load_block(index_t address) {
    const Block<T> block = *pointer_at<const Block<T>>(address);
    Pack<Lane<T>> result;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) result.set(k, static_cast<Lane<T>>(block.elements[k]));
    return result;
  }

  template <class T>
  GNOMON_DETAIL_INLINE static void store_block(index_t address, const Pack<Lane<T>>& pack) {
    if constexpr (W > 1 && kEncodesPairs<T>) {
      typename Unit<xpu, W / 2>::template Block<std::uint32_t> pairs;
      GNOMON_DETAIL_UNROLL
      for (int k = 0; k < W; k += 2) pairs.elements[k / 2] = encode_pair<T>(pack[k], pack[k + 1]);
      *pointer_at<decltype(pairs)>(address) = pairs;
    } else {
      Block<T> block;
      GNOMON_DETAIL_UNROLL
      for (int k = 0; k < W; ++k) block.elements[k] = static_cast<T>(pack[k]);
      *pointer_at<Block<T>>(address) = block;
    }
  }

  /// The lanes from `first` on of a walk that is aligned and adjacent, or stands still.
  template <class T, class Index>
  GNOMON_DETAIL_INLINE static Pack<Lane<T>> load_dense(LaneWalk walk, Index first) {
    if (W > 1 && walk.step != 0) return load_block<T>(walk.offset + index_t{first} * kSizeOf<T>);
    return static_cast<Lane<T>>(*pointer_at<const T>(W > 1 ? walk.offset : walk.at(first)));
  }

  template <class T, class Index>
  GNOMON_DETAIL_INLINE static void store_dense(LaneWalk walk, Index first,
                                               const Pack<Lane<T>>& pack, bool /*streaming*/) {
    store_block<T>(W > 1 ? walk.offset + index_t{first} * kSizeOf<T> : walk.at(first), pack);
  }

  template <class T>
  GNOMON_DETAIL_INLINE static bool is_block(LaneWalk walk, int begin, int end) {
    return W > 1 && end - begin == W && walk.step == kSizeOf<T> &&
           (walk.offset & (index_t{alignof(Block<T>)} - 1)) == 0;
  }

  /// Reads lanes [begin, end). The others are 0.
  template <class T>
  GNOMON_DETAIL_INLINE static Pack<Lane<T>> load(LaneWalk walk, int begin, int end) {
    if (is_block<T>(walk, begin, end)) return load_block<T>(walk.offset);
    Pack<Lane<T>> result = Lane<T>{};
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) {
      if (k >= begin && k < end) {
        result.set(k, static_cast<Lane<T>>(*pointer_at<const T>(walk.at(k))));
      }
    }
    return result;
  }

  template <class T>
  GNOMON_DETAIL_INLINE static void store(LaneWalk walk, int begin, int end,
                                         const Pack<Lane<T>>& pack) {
    if (is_block<T>(walk, begin, end)) return store_block<T>(walk.offset, pack);
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) {
      if (k >= begin && k < end) *pointer_at<T>(walk.at(k)) = static_cast<T>(pack[k]);
    }
  }

  /// The address of lane k. Lanes from `count` on have that of the last one.
  template <class T>
  GNOMON_DETAIL_INLINE static T* clamped_lane(LaneWalk walk, int first, int spacing, int count,
                                              int k) {
    const auto lane = static_cast<unsigned>(first + lesser(k, count - 1) * spacing);
    return pointer_at<T>(k == 0 ? walk.at(first) : walk.at_fused(lane));
  }

  template <class T>
  GNOMON_DETAIL_INLINE static Pack<Lane<T>> load_clamped(LaneWalk walk, int first, int spacing,
                                                         int count) {
    if (walk.step == 0) return static_cast<Lane<T>>(*pointer_at<const T>(walk.offset));
    Pack<Lane<T>> result;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < W; ++k) {
      result.set(k, static_cast<Lane<T>>(*clamped_lane<const T>(walk, first, spacing, count, k)));
    }
    return result;
  }

  /// Backwards, so that the last lane that exists overwrites those that do not.
  template <class T>
  GNOMON_DETAIL_INLINE static void store_clamped(LaneWalk walk, int first, int spacing, int count,
                                                 const Pack<Lane<T>>& pack) {
    GNOMON_DETAIL_UNROLL
    for (int k = W - 1; k >= 0; --k) {
      *clamped_lane<T>(walk, first, spacing, count, k) = static_cast<T>(pack[k]);
    }
  }
};

}  // namespace gnomon::detail::serial

GNOMON_DETAIL_END_IEEE_MATH
