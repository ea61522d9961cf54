#pragma once

#include <gnomon/expr/elementwise.hpp>

// Finds and applies the rules of element-wise operations: see `node/gradient_rule.hpp`.
namespace gnomon::detail {

/// Calls a user's rule from a function of the right device, as `UserCall` does. With several
/// operands, the rule's first argument says which one it is asked for.
template <class xpu>
struct UserRuleCall {
  GNOMON_DETAIL_MAY_CALL_HOST
  template <class Function, class... Args>
  GNOMON_DETAIL_INLINE static auto call(const Function& function, Args... args)
      -> decltype(function.gradient(args...)) {
    return function.gradient(args...);
  }

  GNOMON_DETAIL_MAY_CALL_HOST
  template <class Op, class... Args>
  GNOMON_DETAIL_INLINE static auto call(const StaticMap<Op>& /*function*/, Args... args)
      -> decltype(Op::Gradient(args...)) {
    return Op::Gradient(args...);
  }
};

#if defined(__CUDACC__)
template <>
struct UserRuleCall<gpu> {
  template <class Function, class... Args>
  GNOMON_DETAIL_DEVICE static auto call(const Function& function, Args... args)
      -> decltype(function.gradient(args...)) {
    return function.gradient(args...);
  }

  template <class Op, class... Args>
  GNOMON_DETAIL_DEVICE static auto call(const StaticMap<Op>& /*function*/, Args... args)
      -> decltype(Op::Gradient(args...)) {
    return Op::Gradient(args...);
  }
};
#endif

template <class Function, int k>
struct UserRule {
  const Function& function;
};

template <class xpu, class Function, int k, class... Args>
GNOMON_DETAIL_INLINE auto call_user(const UserRule<Function, k>& rule, Args... args) {
  if constexpr (sizeof...(Args) == 2) {
    return UserRuleCall<xpu>::call(rule.function, args...);
  } else {
    return UserRuleCall<xpu>::call(rule.function, k, args...);
  }
}

template <class Op>
GNOMON_DETAIL_INLINE constexpr bool passes_gradient(int operand) {
  if constexpr (requires { Op::passes_gradient; })
    return ((Op::passes_gradient >> operand) & 1) != 0;
  return false;
}

template <class Op, int k, class Dy, class... Values>
concept HasRuleFor = requires(const Op& op, const Dy& dy, const Values&... values) {
  op.gradient(Constant<k>{}, dy, values...);
};

/// Whether it chooses among its operands, as `where` does.
template <class Op>
concept MasksGradient = requires { Op::lanes_of(Constant<1>{}, true); };

template <bool kIsUnread, class T>
using ProbeOf = std::conditional_t<kIsUnread, Unread, serial::Pack<T, 1>>;

/// The set of the operands for which a flag is true.
template <class... Flags>
constexpr unsigned set_of(Flags... flags) {
  unsigned set = 0;
  unsigned bit = 1;
  ((set |= flags ? bit : 0, bit *= 2), ...);
  return set;
}

/// The operands whose rules cannot do without operand `kUnread`, or without the result for -1.
template <class Op, int kUnread, class Positions, class T, class... Lanes>
struct Needing;

template <class Op, int kUnread, int... Ix, class T, class... Lanes>
struct Needing<Op, kUnread, std::integer_sequence<int, Ix...>, T, Lanes...> {
  template <int k>
  static constexpr bool needs =
      !passes_gradient<Op>(k) && !HasRuleFor<Op, k, ProbeOf<false, T>, ProbeOf<kUnread == -1, T>,
                                             ProbeOf<kUnread == Ix, Lanes>...>;
  static constexpr unsigned set = set_of(needs<Ix>...);
};

/// The rules of an operation whose result has lanes of type T, and its operands of types `Lanes`.
/// A set of operands has bit k for operand k.
template <class Op, class T, class... Lanes>
class Rules {
 public:
  template <int kOperand>
  static constexpr unsigned reading =
      Needing<Op, kOperand, Indices<sizeof...(Lanes)>, T, Lanes...>::set;
  static constexpr unsigned reading_result = reading<-1>;
  static constexpr unsigned without_rule = reading<sizeof...(Lanes)>;

  template <int k, class At, class P, class... Values>
  GNOMON_DETAIL_INLINE static P apply(const Op& op, const At& /*at*/, const P& dy,
                                      const Values&... values) {
    if constexpr (passes_gradient<Op>(k)) {
      return dy;
    } else {
      return op.gradient(Constant<k>{}, dy, values...);
    }
  }
};

template <class Result, class Function, class... Args, class T, class... Lanes>
class Rules<UserFunction<Result, Function, Args...>, T, Lanes...> {
  static constexpr bool kHasRule =
      sizeof...(Args) == 1 ? requires(const Function& f, Args... args) {
        UserRuleCall<cpu>::call(f, T{}, args...);
      } : requires(const Function& f, Args... args) {
        UserRuleCall<cpu>::call(f, 0, T{}, args...);
      };

 public:
  static constexpr unsigned without_rule = kHasRule ? 0 : ~0U;
  static constexpr unsigned reading_result = 0;
  template <int kOperand>
  static constexpr unsigned reading = ~0U;

  template <int k, class At, class P, class... Operands>
  GNOMON_DETAIL_INLINE static P apply(const UserFunction<Result, Function, Args...>& op,
                                      const At& at, const P& dy, Unread /*y*/,
                                      const Operands&... operands) {
    return UserFunction<T, UserRule<Function, k>, T, Args...>{{op.function}}(at, dy, operands...);
  }
};

}  // namespace gnomon::detail
