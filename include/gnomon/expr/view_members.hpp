#pragma once

#include <gnomon/expr/reshape.hpp>
#include <gnomon/expr/views.hpp>

namespace gnomon::detail {

template <class E>
struct ViewMembers {
  static auto changed(const E& expr, const auto& change) { return detail::changed(expr, change); }
  static auto slice(const auto&... arguments) { return gnomon::slice(arguments...); }
  static auto reshape(const auto&... arguments) { return gnomon::reshape(arguments...); }
  static auto transpose(const auto&... arguments) { return gnomon::transpose(arguments...); }
};

}  // namespace gnomon::detail
