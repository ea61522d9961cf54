// cvt.
#include <algorithm>

#include "decode/lanewise.hpp"
#include "decode/real_math.hpp"

namespace gnomon_sim {
namespace {

// The bits of `Instruction::mode`.
constexpr uint8_t rounds_to_whole = 1;
constexpr uint8_t clamps_negatives = 2;

/// Extends the low bits of each value as `type` says.
void extend(Lanes<uint64_t>& values, Type type) {
  const unsigned bits = type.bits;
  const uint64_t kept = low_bits(bits);
  const uint64_t sign = type.is_signed() ? uint64_t{1} << (bits - 1) : 0;
  for (uint64_t& value : values) value = ((value & kept) ^ sign) - sign;
}

uint64_t highest(Type type) { return low_bits(type.is_signed() ? type.bits - 1U : type.bits); }
int64_t lowest(Type type) { return type.is_signed() ? static_cast<int64_t>(~highest(type)) : 0; }

void convert_integer(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint64_t> values = warp.read_bits(instruction.operands[1]);
  extend(values, instruction.source_type);
  if (instruction.saturate) {
    for (uint64_t& value : values) {
      const auto as_signed = static_cast<int64_t>(value);
      value = instruction.source_type.is_signed() && as_signed < 0
                  ? static_cast<uint64_t>(std::max(as_signed, lowest(instruction.type)))
                  : std::min(value, highest(instruction.type));
    }
  }
  extend(values, instruction.type);
  warp.write_bits(instruction.operands[0], values, lanes);
}

/// The nearest double, or one of the two nearest with its last bit set: rounding that again to a
/// narrow format gives what rounding once would.
double rounded_to_odd(uint64_t value, bool is_signed) {
  const bool negative = is_signed && static_cast<int64_t>(value) < 0;
  uint64_t magnitude = negative ? 0 - value : value;
  const uint64_t dropped = low_bits(11);
  if (magnitude > low_bits(53) && (magnitude & dropped) != 0) {
    magnitude = (magnitude & ~dropped) | (dropped + 1);
  }
  return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

Lanes<double> read_reals(const Warp& warp, const Instruction& instruction, Operand source) {
  const Type type = instruction.source_type;
  Lanes<double> values;
  if (type.is_integer()) {
    Lanes<uint64_t> integers = warp.read_bits(source);
    extend(integers, type);
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      values[lane] = rounded_to_odd(integers[lane], type.is_signed());
    }
  } else if (type.bits == 64) {
    values = load_as<Lanes<double>>(warp.source<double>(source));
  } else if (type.is_real()) {
    auto floats = load_as<Lanes<float>>(warp.source<float>(source));
    if (instruction.flush) std::ranges::transform(floats, floats.begin(), flush_subnormal<float>);
    std::ranges::copy(floats, values.begin());
  } else {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      values[lane] = format_of(type).widen(static_cast<uint16_t>(warp.read_lane(source, lane)));
    }
  }
  return values;
}

void round_to_whole(Lanes<double>& values, Rounding rounding) {
  const auto apply = [&](auto round) {
    for (double& value : values) value = round(value);
  };
  if (rounding == Rounding::nearest) apply([](double value) { return std::nearbyint(value); });
  if (rounding == Rounding::zero) apply([](double value) { return std::trunc(value); });
  if (rounding == Rounding::down) apply([](double value) { return std::floor(value); });
  if (rounding == Rounding::up) apply([](double value) { return std::ceil(value); });
}

Lanes<double> prepared_reals(const Warp& warp, const Instruction& instruction, Operand source) {
  Lanes<double> values = read_reals(warp, instruction, source);
  if ((instruction.mode & rounds_to_whole) != 0) round_to_whole(values, instruction.rounding);
  if ((instruction.mode & clamps_negatives) != 0) {
    for (double& value : values) value = value <= 0 ? 0 : value;
  }
  if (instruction.saturate && !instruction.type.is_integer()) {
    for (double& value : values) value = saturated(value);
  }
  return values;
}

void convert_to_integer(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Lanes<double> values = prepared_reals(warp, instruction, instruction.operands[1]);
  const Type type = instruction.type;
  // The PTX manual: a NaN gives 0, but only the top bit if either side has 64 bits.
  const uint64_t from_nan =
      type.bits == 64 || instruction.source_type.bits == 64 ? uint64_t{1} << (type.bits - 1U) : 0;
  Lanes<uint64_t> results{};
  for (const unsigned lane : LanesOf{lanes}) {
    const double value = values[lane];
    if (std::isnan(value)) {
      results[lane] = from_nan;
    } else if (value >= static_cast<double>(highest(type))) {
      results[lane] = highest(type);
    } else if (value < 0) {
      const double clamped = std::max(value, static_cast<double>(lowest(type)));
      results[lane] = static_cast<uint64_t>(static_cast<int64_t>(clamped));
    } else {
      results[lane] = static_cast<uint64_t>(value);
    }
  }
  extend(results, type);
  warp.write_bits(instruction.operands[0], results, lanes);
}

/// The last source goes to the low half of a pair.
void convert_to_small_float(Warp& warp, const Instruction& instruction, Mask lanes) {
  const SmallFloat& format = format_of(instruction.type);
  Lanes<uint32_t> results{};
  for (unsigned source = 1; source < instruction.operand_count; ++source) {
    const Lanes<double> values = prepared_reals(warp, instruction, instruction.operands[source]);
    for (const unsigned lane : LanesOf{lanes}) {
      results[lane] = (results[lane] << 16U) | format.narrow(values[lane], instruction.rounding);
    }
  }
  warp.write(instruction.operands[0], results, lanes);
}

template <class T>
void convert_to_real(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Lanes<double> values = prepared_reals(warp, instruction, instruction.operands[1]);
  Lanes<T> results;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    results[lane] = canonical(static_cast<T>(values[lane]));
  }
  if (instruction.flush) std::ranges::transform(results, results.begin(), flush_subnormal<T>);
  warp.write(instruction.operands[0], results, lanes);
}

template <class T>
void convert_integer_to_real(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint64_t> values = warp.read_bits(instruction.operands[1]);
  extend(values, instruction.source_type);
  Lanes<T> results;
  if (instruction.source_type.is_signed()) {
    std::ranges::transform(values, results.begin(), [](uint64_t bits) {
      return static_cast<T>(static_cast<int64_t>(bits));
    });
  } else {
    // Some expansions of this conversion subtract, which gives -0 when rounding down.
    std::ranges::transform(values, results.begin(),
                           [](uint64_t bits) { return std::abs(static_cast<T>(bits)); });
  }
  if (instruction.saturate) std::ranges::transform(results, results.begin(), saturated<T>);
  warp.write(instruction.operands[0], results, lanes);
}

Handler conversion_handler(Type to, Type from) {
  if (to.is_integer()) return from.is_integer() ? convert_integer : convert_to_integer;
  if (to.is_small_float()) return convert_to_small_float;
  if (from.is_integer()) {
    return to.bits == 64 ? convert_integer_to_real<double> : convert_integer_to_real<float>;
  }
  return to.bits == 64 ? convert_to_real<double> : convert_to_real<float>;
}

}  // namespace

bool decode_conversion(InstructionDecoder& in) {
  if (!in.is("cvt")) return false;
  Instruction& out = in.out();
  const Type to = in.type(0);
  const Type from = in.type(1);
  const bool makes_pair = to.is_small_float() && to.bits == 32;
  require(in.argument_count() == (makes_pair ? 3 : 2));
  require(!from.is_small_float() || from.bits == 16);
  in.add_result(in.term(0), to, to.is_integer());
  for (size_t i = 1; i < in.argument_count(); ++i)
    in.add_source(in.term(i), from, from.is_integer());

  out.source_type = from;
  out.flush = in.take("ftz");
  out.saturate = in.take("sat");
  out.run = conversion_handler(to, from);
  if (makes_pair) out.flow = Flow::all_sources;
  if (in.take("relu")) out.mode |= clamps_negatives;
  if (const auto whole = in.take_one_of({"rni", "rzi", "rmi", "rpi"})) {
    out.mode |= rounds_to_whole;
    out.rounding = static_cast<Rounding>(*whole);
  } else {
    apply_rounding(in);
  }
  return true;
}

}  // namespace gnomon_sim
