#pragma once

#include <gnomon/core/element_value.hpp>
#include <gnomon/core/error.hpp>
#include <gnomon/core/types.hpp>

namespace gnomon::detail {

/// Holds a number of any type exactly.
struct AnyNumber {
  template <Number T>
  AnyNumber(T given) : value(static_cast<ElementValue>(static_cast<compute_t<T>>(given))) {}

  ElementValue value;
};

/// A floating type rounds the number. An integer type must hold it exactly.
template <class T, class Value>
T checked_element(const Value& given, const Call& call) {
  if constexpr (std::is_same_v<Value, T>) {
    return given;
  } else {
    const ElementValue value = AnyNumber(given).value;
    if constexpr (kFloating<T>) {
      return static_cast<T>(static_cast<compute_t<T>>(value));
    } else if constexpr (std::is_same_v<T, bool>) {
      return value != 0;
    } else {
      const bool fits =
          is_finite(static_cast<double>(value)) && value >= kBottom<T> && value <= kTop<T>;
      if (!fits || static_cast<T>(value) != value)
        call.fail<Error>("the element type cannot hold ", value);
      return static_cast<T>(value);
    }
  }
}

}  // namespace gnomon::detail
