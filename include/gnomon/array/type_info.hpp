#pragma once

#include <limits>

#include <gnomon/expr/promotion.hpp>
#include <gnomon/tensor/tensor.hpp>

namespace gnomon {
namespace detail {

struct FloatInfo {
  int bits;
  /// The distance from 1 to the next value.
  double eps;
  double max;
  double min;
  double smallest_normal;
};

template <class T>
struct IntegerInfo {
  int bits;
  T max;
  T min;
};

/// An element type stands for a vector of it.
template <class T>
using TypeOperand = std::conditional_t<Expression<T>, T, Tensor<cpu, 1, T>>;

}  // namespace detail

/// The element type of a sum of some expressions or element types.
template <class... T>
using result_type = detail::ResultOf<detail::TypeOperand<T>...>;

template <class T>
constexpr detail::FloatInfo finfo() {
  static_assert(detail::kElement<T> && detail::kFloating<T>,
                "gnomon: finfo needs a floating element type");
  if (std::is_same_v<T, float16>) return {16, 0x1p-10, 65504, -65504, 0x1p-14};
  if (std::is_same_v<T, bfloat16>) return {16, 0x1p-7, 0x1.FEp127, -0x1.FEp127, 0x1p-126};
  using Limits = std::numeric_limits<compute_t<T>>;
  return {8 * sizeof(T), Limits::epsilon(), Limits::max(), Limits::lowest(), Limits::min()};
}

template <class T>
constexpr detail::IntegerInfo<T> iinfo() {
  static_assert(detail::kElement<T> && detail::kCategory<T> == 1,
                "gnomon: iinfo needs an integer element type");
  return {8 * sizeof(T), std::numeric_limits<T>::max(), std::numeric_limits<T>::min()};
}

/// Whether `To` holds every value of `From`. As in NumPy, `double` counts as holding any integer.
template <class From, class To>
constexpr bool can_cast() {
  static_assert(detail::kElement<From> && detail::kElement<To>,
                "gnomon: can_cast needs element types");
  if constexpr (detail::kFloating<From> || !detail::kFloating<To>) {
    return std::is_same_v<detail::Promoted<From, To>, To>;
  } else {
    return std::is_same_v<To, double> ||
           static_cast<double>(detail::kTop<From>) * finfo<To>().eps <= 2;
  }
}

}  // namespace gnomon
