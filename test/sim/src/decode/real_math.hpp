// Where a GPU's floating arithmetic differs from the host's.
#pragma once

#include <cmath>
#include <limits>

#include "base/small_float.hpp"
#include "ptx/type.hpp"

namespace gnomon_sim {

inline const SmallFloat& format_of(Type type) {
  return type.kind == TypeKind::half ? half_format : bfloat_format;
}

/// Single precision gives one NaN, with every bit of its payload set.
inline float canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(0x7FFFFFFFU) : value;
}
inline double canonical(double value) { return value; }

template <class T>
T flush_subnormal(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

/// Clamps to [0, 1]; NaN gives 0.
template <class T>
T saturated(T value) {
  if (value > 1) return 1;
  return value > 0 ? value : 0;
}

/// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return std::isnan(b) || a > b || (a == b && std::signbit(b)) ? a : b;
}

/// `result`, unless either operand is a NaN.
template <class T>
T unless_nan(T a, T b, T result) {
  return std::isunordered(a, b) ? std::numeric_limits<T>::quiet_NaN() : result;
}

}  // namespace gnomon_sim
