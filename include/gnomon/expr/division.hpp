#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/node/gradient_rule.hpp>
#include <gnomon/simd/isa.hpp>

// Quotients and remainders. An integer divisor of 0 gives 0.
namespace gnomon::detail::op {

struct Divide {
  static constexpr int cost = 4;
  /// It takes far longer than its few instructions.
  static constexpr bool divides = true;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    using T = typename P::Value;
    if constexpr (kFloating<T>) {
      return a / b;
    } else if constexpr (kUnsignedLane<T>) {
      return choose(b == T{0}, P(0), a / choose(b == T{0}, P(1), b));
    } else {
      // 0 and -1 are the two divisors that can trap.
      const P quotient = a / choose((b == 0) | (b == -1), P(1), b);
      return choose(b == 0, P(0), choose(b == -1, -a, quotient));
    }
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<0>, const P& dy, Unread /*y*/, Unread /*a*/,
                                  const P& b) const {
    return dy / b;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<1>, const P& dy, const P& y, Unread /*a*/,
                                  const P& b) const {
    return -dy * (y / b);
  }
};

struct Remainder {
  static constexpr int cost = 30;
  static constexpr bool any_precision = true;

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    using T = typename P::Value;
    if constexpr (kFloating<T>) {
      return fmod(a, b);
    } else {
      return choose(b == 0, P(0), a - Divide{}(a, b) * b);
    }
  }

  static constexpr unsigned passes_gradient = 0b01;

  template <class P>
  GNOMON_DETAIL_INLINE P gradient(Constant<1>, const P& dy, const P& y, const P& a,
                                  const P& b) const {
    return -dy * round((a - y) / b);
  }
};

/// The same for integers and a number. The CPU's packs multiply by its scaled reciprocal: with
/// 2^(bits - 1) < |b| <= 2^bits, `|a| / |b|` is `|a| * ceil(2^(w - 1 + bits) / |b|) >> (w - 1 +
/// bits)` for lanes of w bits (Granlund and Montgomery, 1994).
template <bool kRemainder>
struct ByNumber {
  static constexpr int cost = kRemainder ? 7 : 6;

  std::uint64_t reciprocal = 0;
  std::int64_t bits = 0;

  template <class L>
  static ByNumber of(L divisor) {
    auto size = static_cast<std::uint64_t>(divisor);
    if constexpr (kUnsignedLane<L>) {
      if (divisor > kTop<L> / 2) return {};
    } else if (divisor < 0) {
      size = -size;
    }
    if (size == 0) return {};
    const int bits = size == 1 ? 0 : 64 - __builtin_clzll(size - 1);
    __extension__ using Wide = std::conditional_t<sizeof(L) == 4, std::uint64_t, unsigned __int128>;
    const Wide scaled = (Wide{1} << (8 * kSizeOf<L> - 1 + bits)) + (size - 1);
    return {static_cast<std::uint64_t>(scaled / size), bits};
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& a, const P& b) const {
    using T = typename P::Value;
    if constexpr (!requires { scaled_product(a, reciprocal, 0); }) {
      return std::conditional_t<kRemainder, Remainder, Divide>{}(a, b);
    } else if constexpr (kUnsignedLane<T>) {
      // Half of a is in range, and twice its quotient is short by 1 at most.
      const P even = scaled_product(a >> 1, reciprocal, static_cast<int>(bits)) << 1;
      const P rest = a - even * b;
      const P result =
          choose(rest < b, kRemainder ? rest : even, kRemainder ? rest - b : even + T{1});
      return choose(b == T{0}, P(0), result);
    } else {
      constexpr int kSignBit = 8 * kSizeOf<T> - 1;
      const P sign = a >> kSignBit;
      const P size = scaled_product((a ^ sign) - sign, reciprocal, static_cast<int>(bits));
      const P flips = sign ^ (b >> kSignBit);
      const P quotient = (size ^ flips) - flips;
      return kRemainder ? choose(b == 0, P(0), a - quotient * b) : quotient;
    }
  }
};

}  // namespace gnomon::detail::op
