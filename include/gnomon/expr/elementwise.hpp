#pragma once

#include <gnomon/expr/map.hpp>

namespace gnomon {
namespace detail {

// User code is called from a function of the right device, so that nvcc accepts a host-only functor
// on the CPU and refuses one on the GPU.
template <class xpu>
struct UserCall {
  GNOMON_DETAIL_MAY_CALL_HOST
  template <class Function, class... Args>
  GNOMON_DETAIL_INLINE static auto call(const Function& function, Args... args) {
    return function(args...);
  }

  GNOMON_DETAIL_MAY_CALL_HOST
  template <class Op, class... Args>
  GNOMON_DETAIL_INLINE static auto map(Args... args) {
    return Op::Map(args...);
  }

  GNOMON_DETAIL_MAY_CALL_HOST
  template <class Reducer, class T>
  GNOMON_DETAIL_INLINE static T reduce(T total, T value) {
    Reducer::Reduce(total, value);
    return total;
  }
};

#if defined(__CUDACC__)
template <>
struct UserCall<gpu> {
  template <class Function, class... Args>
  GNOMON_DETAIL_DEVICE static auto call(const Function& function, Args... args) {
    return function(args...);
  }

  template <class Op, class... Args>
  GNOMON_DETAIL_DEVICE static auto map(Args... args) {
    return Op::Map(args...);
  }

  template <class Reducer, class T>
  GNOMON_DETAIL_DEVICE static T reduce(T total, T value) {
    Reducer::Reduce(total, value);
    return total;
  }
};
#endif

template <class Op>
struct StaticMap {};

template <class xpu, class Function, class... Args>
GNOMON_DETAIL_INLINE auto call_user(const Function& function, Args... args) {
  return UserCall<xpu>::call(function, args...);
}

template <class xpu, class Op, class... Args>
GNOMON_DETAIL_INLINE auto call_user(const StaticMap<Op>& /*function*/, Args... args) {
  return UserCall<xpu>::template map<Op>(args...);
}

/// A user's scalar function of `Args`. It only sees lanes that exist: the others hold values that
/// could make it trap.
template <class T, class Function, class... Args>
struct UserFunction {
  static constexpr int cost = 8;
  static constexpr bool needs_cursor = true;

  Function function;

  template <class At, class... P>
  GNOMON_DETAIL_INLINE auto operator()(const At& at, const P&... packs) const {
    const auto on_lane = [&](int lane, typename P::Value... values) GNOMON_DETAIL_LAMBDA {
      if (!At::dense && (lane < at.begin || lane >= at.end)) return Lane<T>{};
      return static_cast<Lane<T>>(
          call_user<typename At::Unit::Device>(function, static_cast<Args>(values)...));
    };
    return lanewise<Lane<T>>(on_lane, At::Unit::iota(), packs...);
  }
};

/// Tensors give their compute type, and numbers the common type of all the operands.
template <class E, class Common>
constexpr auto user_argument() {
  if constexpr (Expression<E>) {
    return compute_t<ValueOf<E>>{};
  } else {
    return compute_t<Common>{};
  }
}

template <class E, class... All>
using UserArgument = decltype(user_argument<E, ResultOf<All...>>());

template <class Returned, class Function, class... E>
auto user_map(const char* name, const Function& function, E&&... inputs) {
  static_assert(Number<Returned>, "gnomon: an element-wise function must return a number");
  using Common = ResultOf<E...>;
  using Plain = std::remove_cvref_t<Returned>;
  using Element = std::conditional_t<std::is_same_v<Plain, Common>, Common, ElementOf<Plain>>;
  using T = std::conditional_t<std::is_same_v<Element, compute_t<Common>>, Common, Element>;
  return map_of<T>(name, UserFunction<T, Function, UserArgument<E, E...>...>{function},
                   in_lanes<Lane<UserArgument<E, E...>>>(std::forward<E>(inputs))...);
}

}  // namespace detail

/// `callable(a, ...)` for each element, with broadcasting. The callable is copied.
template <class Callable, class... E>
  requires detail::Operands<E...>
[[nodiscard]] auto elementwise(Callable callable, E&&... inputs) {
  using Returned = decltype(callable(detail::UserArgument<E, E...>{}...));
  return detail::user_map<Returned>("elementwise", callable, std::forward<E>(inputs)...);
}

/// `Op::Map(a, ...)` for each element, as in mshadow.
template <class Op, class... E>
  requires detail::Operands<E...>
[[nodiscard]] auto F(E&&... inputs) {
  using Returned = decltype(Op::Map(detail::UserArgument<E, E...>{}...));
  return detail::user_map<Returned>("F", detail::StaticMap<Op>{}, std::forward<E>(inputs)...);
}

}  // namespace gnomon
