// Arithmetic in single and double precision. The approximate instructions are computed more exactly
// than a GPU computes them.
#include <cfenv>

#include "decode/lanewise.hpp"
#include "decode/real_math.hpp"

namespace gnomon_sim {
namespace {

/// The call is through a pointer, so the compiler cannot move arithmetic across the change of mode.
void run_rounded(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(modes[static_cast<size_t>(instruction.rounding)]);
  instruction.inner(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

/// The slow form, for `.ftz` and `.sat`.
template <class T, class Operation, size_t... Source>
void run_modified(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto flushed = [&](T value) { return instruction.flush ? flush_subnormal(value) : value; };
  T* results = warp.destination<T>(instruction.operands[0]);
  for (const unsigned lane : LanesOf{lanes}) {
    const T result =
        flushed(Operation{}(flushed(warp.source<T>(instruction.operands[Source + 1])[lane])...));
    results[lane] = instruction.saturate ? saturated(result) : result;
  }
}

template <class T, Over Which = Over::all, class Operation>
bool decode_as(InstructionDecoder& in, Operation operation) {
  decode_alike<Which>(in, operation);
  Instruction& out = in.out();
  out.flush = in.take("ftz");
  out.saturate = in.take("sat");
  if (out.flush || out.saturate) {
    out.run = []<size_t... Source>(std::index_sequence<Source...>) {
      return run_modified<T, Operation, Source...>;
    }(std::make_index_sequence<LanewiseOf<Operation>::source_count>{});
  }
  apply_rounding(in);
  return true;
}

template <class T>
bool decode_extremum(InstructionDecoder& in) {
  const bool keeps_nan = in.take("NaN");
  if (in.is("min")) {
    return keeps_nan ? decode_as<T>(
                           in, [](T a, T b) { return canonical(unless_nan(a, b, minimum(a, b))); })
                     : decode_as<T>(in, [](T a, T b) { return canonical(minimum(a, b)); });
  }
  return keeps_nan
             ? decode_as<T>(in, [](T a, T b) { return canonical(unless_nan(a, b, maximum(a, b))); })
             : decode_as<T>(in, [](T a, T b) { return canonical(maximum(a, b)); });
}

template <class T>
bool decode_arithmetic(InstructionDecoder& in) {
  if (in.is("add")) return decode_as<T>(in, [](T a, T b) { return canonical(a + b); });
  if (in.is("sub")) return decode_as<T>(in, [](T a, T b) { return canonical(a - b); });
  if (in.is("mul")) return decode_as<T>(in, [](T a, T b) { return canonical(a * b); });
  if (in.is("fma") || in.is("mad")) {
    return decode_as<T>(in, [](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
  }
  if (in.is("neg")) return decode_as<T>(in, [](T a) { return -a; });
  if (in.is("abs")) return decode_as<T>(in, [](T a) { return std::abs(a); });
  if (in.is("copysign")) return decode_alike(in, [](T a, T b) { return std::copysign(b, a); });
  if (in.is("min") || in.is("max")) return decode_extremum<T>(in);

  in.take_one_of({"approx", "full"});
  if (in.is("div")) return decode_as<T>(in, [](T a, T b) { return canonical(a / b); });
  if (in.is("rcp")) return decode_as<T>(in, [](T a) { return canonical(1 / a); });
  if (in.is("sqrt")) return decode_as<T>(in, [](T a) { return canonical(std::sqrt(a)); });
  if (in.is("rsqrt")) {
    return decode_as<T>(
        in, [](T a) { return canonical(static_cast<T>(1 / std::sqrt(static_cast<double>(a)))); });
  }
  return false;
}

bool decode_transcendental(InstructionDecoder& in) {
  const auto as = [&](auto operation) { return decode_as<float, Over::active>(in, operation); };
  if (in.is("ex2")) return as([](float a) { return canonical(std::exp2(a)); });
  if (in.is("lg2")) return as([](float a) { return canonical(std::log2(a)); });
  if (in.is("sin")) return as([](float a) { return canonical(std::sin(a)); });
  if (in.is("cos")) return as([](float a) { return canonical(std::cos(a)); });
  if (in.is("tanh")) return as([](float a) { return canonical(std::tanh(a)); });
  return false;
}

}  // namespace

void apply_rounding(InstructionDecoder& in) {
  Instruction& out = in.out();
  out.rounding = static_cast<Rounding>(in.take_one_of({"rn", "rz", "rm", "rp"}).value_or(0));
  if (out.rounding == Rounding::nearest) return;
  out.inner = out.run;
  out.run = run_rounded;
}

bool decode_real(InstructionDecoder& in) {
  if (!in.has_type() || !in.type().is_real()) return false;
  if (in.type().bits == 64) return decode_arithmetic<double>(in);
  return decode_arithmetic<float>(in) || decode_transcendental(in);
}

}  // namespace gnomon_sim
