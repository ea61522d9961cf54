#pragma once

#include <memory>
#include <type_traits>

#include <gnomon/core/error.hpp>
#include <gnomon/core/types.hpp>

namespace gnomon {

/// A tensor, a container, or a lazy formula of them.
template <class E>
concept Expression = std::remove_cvref_t<E>::is_gnomon_expression;

namespace detail {

template <class E>
concept ExpressionOrNumber = Expression<E> || Number<E>;

template <class E>
using ValueOf = typename std::remove_cvref_t<E>::value_type;

template <class E>
inline constexpr int kRankOf = 0;

template <Expression E>
inline constexpr int kRankOf<E> = std::remove_cvref_t<E>::rank;

template <class E>
struct DeviceTrait {
  using type = AnyDevice;
};

template <class E>
  requires requires { typename std::remove_cvref_t<E>::device_type; }
struct DeviceTrait<E> {
  using type = typename std::remove_cvref_t<E>::device_type;
};

template <class E>
using DeviceOf = typename DeviceTrait<E>::type;

/// What fits any device runs on the cpu.
template <class Device>
using DeviceOrCpu = std::conditional_t<std::is_same_v<Device, gpu>, gpu, cpu>;

/// Where an expression is evaluated when no destination says so.
template <class E>
using HomeOf = DeviceOrCpu<DeviceOf<E>>;

enum class Update { write, add, subtract, multiply, divide, remainder };

/// Turns assignments into launches. Defined in `expr/evaluator.hpp`.
template <class xpu>
struct Evaluator;

/// The `Action` of a RightSide that updates a tensor or container.
template <Update kUpdate>
struct Updating {
  template <class E>
  static constexpr bool accepts = ExpressionOrNumber<E>;

  template <class Target, class E>
  static void store(Target& target, const E& source, SourceLocation caller) {
    Evaluator<typename Target::device_type>::template update<kUpdate>(target, source, caller);
  }
};

/// The right side of `=`, `+=` and the like. An operator can have no defaulted argument, so the
/// conversion to this learns the caller's line; and a conversion's target cannot be deduced, so it
/// erases the value's type. `Action` says which values it `accepts`, and how to `store` one.
template <class Target, class Action>
class RightSide {
 public:
  template <class E>
    requires Action::template
  accepts<E> RightSide(const E& source, SourceLocation caller = SourceLocation::current())
      : source_(std::addressof(source)), caller_(caller), store_(store<E>) {}

  void store_in(Target& target) const { store_(target, source_, caller_); }

 private:
  template <class E>
  static void store(Target& target, const void* source, SourceLocation caller) {
    Action::store(target, *static_cast<const E*>(source), caller);
  }

  const void* source_;
  SourceLocation caller_;
  void (*store_)(Target&, const void*, SourceLocation);
};

}  // namespace detail
}  // namespace gnomon
