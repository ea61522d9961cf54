// The element-wise functions of <gnomon/array.hpp>, each with b added to it.
#include <algorithm>

#include <gnomon/array.hpp>

#include "sweep.hpp"

namespace sweep {
namespace {

template <class T>
T python_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest != 0 && std::signbit(rest) != std::signbit(b) ? rest + b : rest;
}

template <class T>
T python_quotient(T a, T b) {
  if constexpr (std::is_unsigned_v<T>) {
    return a / b;
  } else if constexpr (std::is_integral_v<T>) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  } else {
    return std::rint((a - python_remainder(a, b)) / b);
  }
}

template <class Function>
struct PlusOperand : formula::Formula, Function {
  static void fused(auto y, auto x, auto b) { y = Function::ours(x, b) + b; }
  static void steps(auto y, auto x, auto b, auto room) {
    room.like(x.shape()) = Function::ours(x, b);
    y = room.like(x.shape()) + b;
  }
  static void loop(auto y, auto x, auto b, index_t rows, index_t columns) {
    for_each(rows, columns, [&](index_t i, index_t j) {
      y.set(i, j, Function::plain(x(i, j), b(i, j)) + b(i, j));
    });
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): `Name` is a type
#define SWEEP_FUNCTION(Name, text, of_tensors, of_numbers)                    \
  struct Name {                                                               \
    static constexpr const char* name = text;                                 \
    static auto ours(auto x, [[maybe_unused]] auto b) { return of_tensors; }  \
    static auto plain(auto x, [[maybe_unused]] auto b) { return of_numbers; } \
  }
// NOLINTEND(bugprone-macro-parentheses)
SWEEP_FUNCTION(Tan, "tan(x)", tan(x), std::tan(x));
SWEEP_FUNCTION(Asin, "asin(x)", asin(x), std::asin(x));
SWEEP_FUNCTION(Acos, "acos(x)", acos(x), std::acos(x));
SWEEP_FUNCTION(Atan, "atan(x)", atan(x), std::atan(x));
SWEEP_FUNCTION(Sinh, "sinh(x)", sinh(x), std::sinh(x));
SWEEP_FUNCTION(Cosh, "cosh(x)", cosh(x), std::cosh(x));
SWEEP_FUNCTION(Asinh, "asinh(x)", asinh(x), std::asinh(x));
SWEEP_FUNCTION(Log2, "log2(x)", log2(x), std::log2(x));
SWEEP_FUNCTION(Log10, "log10(x)", log10(x), std::log10(x));
SWEEP_FUNCTION(Trunc, "trunc(x)", trunc(x), std::trunc(x));
SWEEP_FUNCTION(Rint, "rint(x)", rint(x), std::rint(x));
SWEEP_FUNCTION(Acosh, "acosh(x + 1)", acosh(x + 1), std::acosh(x + 1));
SWEEP_FUNCTION(Atanh, "atanh(x / 2)", atanh(x / 2), std::atanh(x / 2));
SWEEP_FUNCTION(Reciprocal, "reciprocal(x)", reciprocal(x), 1 / x);
SWEEP_FUNCTION(Isinf, "isinf(x) or signbit(x)", (isinf(x) | signbit(x)),
               (std::isinf(x) || std::signbit(x)));
SWEEP_FUNCTION(Atan2, "atan2(x, b)", atan2(x, b), std::atan2(x, b));
SWEEP_FUNCTION(Hypot, "hypot(x, b)", hypot(x, b), std::hypot(x, b));
SWEEP_FUNCTION(Copysign, "copysign(x, b)", copysign(x, b), std::copysign(x, b));
SWEEP_FUNCTION(Nextafter, "nextafter(x, b)", nextafter(x, b), std::nextafter(x, b));
SWEEP_FUNCTION(Logaddexp, "logaddexp(x, b)", logaddexp(x, b),
               std::max(x, b) + std::log1p(std::exp(-std::abs(x - b))));
SWEEP_FUNCTION(Remainder, "remainder(x, b)", remainder(x, b), python_remainder(x, b));
SWEEP_FUNCTION(FloorDivide, "floor_divide(x, b)", floor_divide(x, b), python_quotient(x, b));
SWEEP_FUNCTION(Bits, "(x & b) ^ (~x or 5)", ((x & b) ^ (~x | 5)), ((x & b) ^ (~x | 5)));
SWEEP_FUNCTION(Shifts, "(x << 3) + (b >> 1)", ((x << 3) + (b >> 1)), ((x << 3) + (b >> 1)));
#undef SWEEP_FUNCTION

template <class... F>
void run_float_and_double() {
  ((run_type<PlusOperand<F>, float>("float"), run_type<PlusOperand<F>, double>("double")), ...);
}

}  // namespace

void run_array_functions() {
  run_float_and_double<Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Log2, Log10, Trunc, Rint, Acosh,
                       Atanh, Reciprocal, Isinf, Atan2, Hypot, Copysign, Nextafter, Logaddexp,
                       Remainder, FloorDivide>();
  run_integers<PlusOperand<FloorDivide>>();
  run_integers<PlusOperand<Bits>>();
  run_integers<PlusOperand<Shifts>>();
}

}  // namespace sweep
