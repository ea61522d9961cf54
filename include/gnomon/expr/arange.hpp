#pragma once

#include <gnomon/core/libm.hpp>
#include <gnomon/expr/operators.hpp>

namespace gnomon {
namespace detail {

/// The value of its slot.
struct Coordinate : NodeOver<index_t, 1, 2> {
  static constexpr NodeKind kind = NodeKind::counter;

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    // The product is the same for each pack of a row.
    return convert<index_t>(At::Unit::iota()) * at.located(0).step + at.located(0).offset;
  }
};

template <int N>
auto coordinates(const Shape<N>& shape, const Shape<N>& strides, index_t origin = 0) {
  return Builder<AnyDevice, N, index_t, Coordinate>({}, shape)
      .add({.origin = origin}, strides)
      .finish();
}

}  // namespace detail

/// `start, start + step, ...` up to below `stop`. It fits either device. T defaults to `index_t`
/// for integer arguments, and else to `float`.
template <class T = void, detail::Number Start, detail::Number Stop, detail::Number Step = int>
[[nodiscard]] auto arange(Start start, Stop stop, Step step = 1,
                          SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"arange", caller};
  using Given = detail::ResultOf<Start, Stop, Step>;
  const double count = detail::libm::ceil(detail::libm::quotient(
      static_cast<double>(stop) - static_cast<double>(start), static_cast<double>(step)));
  if (step == 0 || detail::is_nan(count) || count > static_cast<double>(detail::kMaxElements)) {
    call.fail("cannot count from ", static_cast<double>(start), " to ", static_cast<double>(stop),
              " in steps of ", static_cast<double>(step));
  }
  if constexpr (detail::kFloating<Given>) {
    const auto index =
        detail::coordinates(Shape{static_cast<index_t>(detail::greater(count, 0.0))}, Shape{1});
    const auto values = cast<double>(index) * step + start;
    if constexpr (std::is_void_v<T>) {
      return detail::operand_in<float, true>(values);
    } else {
      return cast<T>(values);
    }
  } else {
    const auto by = static_cast<index_t>(step);
    index_t span = 0;
    if (__builtin_sub_overflow(static_cast<index_t>(stop), static_cast<index_t>(start), &span) ||
        span == detail::kBottom<index_t>) {
      call.fail("the distance from ", start, " to ", stop, " overflows");
    }
    const index_t exact =
        span != 0 && (span < 0) == (by < 0) ? span / by + (span % by != 0 ? 1 : 0) : 0;
    using Element = std::conditional_t<std::is_void_v<T>, Given, T>;
    return cast<Element>(detail::coordinates(Shape{exact}, Shape{by}, static_cast<index_t>(start)));
  }
}

template <class T = void, detail::Number Stop>
[[nodiscard]] auto arange(Stop stop, SourceLocation caller = SourceLocation::current()) {
  return arange<T>(0, stop, 1, caller);
}

}  // namespace gnomon
