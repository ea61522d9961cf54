// Arithmetic on half and bfloat16, single and paired. It is done in double and rounded once.
#include "decode/instruction_decoder.hpp"
#include "decode/real_math.hpp"
#include "exec/warp.hpp"

namespace gnomon_sim {
namespace {

using Operation = double (*)(double, double, double);

/// Rounds to odd, so that the later rounding to 16 bits is the only one that shows.
double multiply_add(double a, double b, double c) {
  const double product = a * b;  // exact
  const double sum = product + c;
  const double from_c = sum - product;
  const double error = (product - (sum - from_c)) + (c - from_c);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1U) != 0) return sum;
  return std::nextafter(sum, std::copysign(std::numeric_limits<double>::infinity(), error));
}

struct Entry {
  std::string_view mnemonic;
  std::string_view modifier;
  size_t source_count;
  Operation operation;
};

// Of those with the same mnemonic, the one without a modifier comes last.
constexpr auto operations = std::to_array<Entry>({
    {"add", "", 2, [](double a, double b, double) { return multiply_add(a, 1, b); }},
    {"sub", "", 2, [](double a, double b, double) { return multiply_add(b, -1, a); }},
    {"mul", "", 2, [](double a, double b, double) { return a * b; }},
    {"fma", "relu", 3,
     [](double a, double b, double c) {
       const double result = multiply_add(a, b, c);
       return result <= 0 ? 0 : result;
     }},
    {"fma", "", 3, multiply_add},
    {"neg", "", 1, [](double a, double, double) { return -a; }},
    {"abs", "", 1, [](double a, double, double) { return std::abs(a); }},
    {"min", "NaN", 2, [](double a, double b, double) { return unless_nan(a, b, minimum(a, b)); }},
    {"min", "", 2, [](double a, double b, double) { return minimum(a, b); }},
    {"max", "NaN", 2, [](double a, double b, double) { return unless_nan(a, b, maximum(a, b)); }},
    {"max", "", 2, [](double a, double b, double) { return maximum(a, b); }},
    {"ex2", "approx", 1, [](double a, double, double) { return std::exp2(a); }},
    {"tanh", "approx", 1, [](double a, double, double) { return std::tanh(a); }},
});

void run_small_float(Warp& warp, const Instruction& instruction, Mask lanes) {
  const SmallFloat& format = format_of(instruction.type);
  const Entry& entry = operations[instruction.mode];
  const auto flushed = [&](uint16_t bits) {
    return instruction.flush ? format.flush_subnormal(bits) : bits;
  };
  for (const unsigned lane : LanesOf{lanes}) {
    uint32_t result = 0;
    for (unsigned shift = 0; shift < instruction.type.bits; shift += 16) {
      std::array<double, 3> sources{};
      for (size_t i = 0; i < entry.source_count; ++i) {
        const uint64_t bits = warp.read_lane(instruction.operands[i + 1], lane) >> shift;
        sources[i] = format.widen(flushed(static_cast<uint16_t>(bits)));
      }
      const double value = entry.operation(sources[0], sources[1], sources[2]);
      result |= uint32_t{flushed(format.narrow(instruction.saturate ? saturated(value) : value))}
                << shift;
    }
    warp.destination<uint32_t>(instruction.operands[0])[lane] = result;
  }
}

}  // namespace

bool decode_small_float(InstructionDecoder& in) {
  if (!in.has_type() || !in.type().is_small_float()) return false;
  Instruction& out = in.out();
  for (size_t i = 0; i < operations.size(); ++i) {
    const Entry& entry = operations[i];
    if (!in.is(entry.mnemonic) || !(entry.modifier.empty() || in.take(entry.modifier))) continue;
    in.add_operands_alike(entry.source_count + 1);
    in.take("rn");
    out.flush = in.take("ftz");
    out.saturate = in.take("sat");
    out.mode = static_cast<uint8_t>(i);
    out.run = run_small_float;
    return true;
  }
  return false;
}

}  // namespace gnomon_sim
