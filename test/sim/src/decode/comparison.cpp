// setp, set and testp.
#include "decode/lanewise.hpp"
#include "decode/real_math.hpp"

namespace gnomon_sim {
namespace {

// `Instruction::mode` has a bit for each relation that counts as true, and the `Combine` above
// them.
constexpr unsigned less = 1;
constexpr unsigned equal = 2;
constexpr unsigned greater = 4;
constexpr unsigned unordered = 8;
constexpr unsigned combine_shift = 4;

enum class Combine : uint8_t { none, both, either, one };

template <class T>
Mask compare_lanes(const Stored<T>* a, const Stored<T>* b, unsigned relations) {
  Mask below = 0;
  Mask same = 0;
  Mask above = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const auto x = static_cast<T>(a[lane]);
    const auto y = static_cast<T>(b[lane]);
    below |= lane_bit_if(x < y, lane);
    same |= lane_bit_if(x == y, lane);
    above |= lane_bit_if(x > y, lane);
  }
  const auto if_wanted = [&](unsigned relation, Mask mask) {
    return (relations & relation) != 0 ? mask : 0;
  };
  return if_wanted(less, below) | if_wanted(equal, same) | if_wanted(greater, above) |
         if_wanted(unordered, ~(below | same | above));
}

/// Stands for a source that needs widening or flushing first.
struct Prepared {};

double prepared(const Instruction& instruction, uint32_t bits, unsigned half) {
  if (instruction.source_type.is_real()) return flush_subnormal(std::bit_cast<float>(bits));
  const SmallFloat& format = format_of(instruction.source_type);
  const auto part = static_cast<uint16_t>(bits >> (16 * half));
  return format.widen(instruction.flush ? format.flush_subnormal(part) : part);
}

template <class T>
Mask compare(const Warp& warp, const Instruction& instruction, unsigned half) {
  const Operand a = instruction.operands[instruction.result_count];
  const Operand b = instruction.operands[instruction.result_count + 1U];
  if constexpr (std::is_same_v<T, Prepared>) {
    Lanes<double> x;
    Lanes<double> y;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      x[lane] = prepared(instruction, warp.source<uint32_t>(a)[lane], half);
      y[lane] = prepared(instruction, warp.source<uint32_t>(b)[lane], half);
    }
    return compare_lanes<double>(x.data(), y.data(), instruction.mode);
  } else {
    return compare_lanes<T>(warp.source<T>(a), warp.source<T>(b), instruction.mode);
  }
}

Mask combined(const Warp& warp, const Instruction& instruction, Mask outcome) {
  const auto how = static_cast<Combine>(instruction.mode >> combine_shift);
  if (how == Combine::none) return outcome;
  const Mask other = warp.predicate(instruction.last_operand());
  if (how == Combine::both) return outcome & other;
  return how == Combine::either ? outcome | other : outcome ^ other;
}

bool is_pair(Type type) { return type.is_small_float() && type.bits == 32; }

template <class T>
void set_predicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask outcome = compare<T>(warp, instruction, 0);
  const Mask first = combined(warp, instruction, outcome);
  if (instruction.result_count == 2) {
    const Mask second =
        is_pair(instruction.source_type) ? compare<T>(warp, instruction, 1) : ~outcome;
    warp.write_predicate(instruction.operands[1], combined(warp, instruction, second), lanes);
  }
  warp.write_predicate(instruction.operands[0], first, lanes);
}

template <class T>
void set_value(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Type type = instruction.type;
  const unsigned halves = is_pair(instruction.source_type) ? 2 : 1;
  auto truth = static_cast<uint32_t>(low_bits(32 / halves));
  if (type.is_real()) truth = std::bit_cast<uint32_t>(1.0F);
  if (type.is_small_float()) truth = format_of(type).narrow(1);
  Lanes<uint32_t> values{};
  for (unsigned half = 0; half < halves; ++half) {
    const Mask outcome = combined(warp, instruction, compare<T>(warp, instruction, half));
    for (const unsigned lane : LanesOf{outcome}) values[lane] |= truth << (16 * half);
  }
  warp.write(instruction.operands[0], values, lanes);
}

template <class T>
void test_class(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask outcome = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    const T value = warp.source<T>(instruction.operands[1])[lane];
    const bool is_subnormal = std::fpclassify(value) == FP_SUBNORMAL;
    // PTX counts zero as normal.
    const std::array classes{std::isfinite(value),
                             std::isinf(value),
                             !std::isnan(value),
                             std::isnan(value),
                             std::isfinite(value) && !is_subnormal,
                             is_subnormal};
    if (classes[instruction.mode]) outcome |= lane_bit(lane);
  }
  warp.write_predicate(instruction.operands[0], outcome, lanes);
}

unsigned take_relations(InstructionDecoder& in) {
  constexpr std::array relations{equal,        less | greater, less,
                                 less | equal, greater,        greater | equal};
  if (const auto i = in.take_one_of({"eq", "ne", "lt", "le", "gt", "ge"})) return relations[*i];
  if (const auto i = in.take_one_of({"lo", "ls", "hi", "hs"})) return relations[*i + 2U];
  if (const auto i = in.take_one_of({"equ", "neu", "ltu", "leu", "gtu", "geu"})) {
    return relations[*i] | unordered;
  }
  return in.take_required({"num", "nan"}) == 0 ? less | equal | greater : unordered;
}

Handler comparison_handler(InstructionDecoder& in, Type type) {
  const auto handler = [&]<class T>(T) -> Handler {
    return in.is("setp") ? set_predicate<T> : set_value<T>;
  };
  if (type.is_integer()) return with_integer(type, handler);
  if (type.bits == 64) return handler(double{});
  return type.is_real() && !in.out().flush ? handler(float{}) : handler(Prepared{});
}

}  // namespace

bool decode_comparison(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("testp")) {
    require(in.type().is_real());
    out.mode =
        in.take_required({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
    out.run = in.type().bits == 64 ? test_class<double> : test_class<float>;
    in.add_operands({predicate_type, in.type()});
    return true;
  }
  if (!in.is("setp") && !in.is("set")) return false;

  const Type source = in.type(in.is("set") ? 1 : 0);
  out.source_type = source;
  out.flush = in.take("ftz");
  out.mode = static_cast<uint8_t>(take_relations(in));
  out.run = comparison_handler(in, source);
  for (const Term& result : in.argument(0).terms) {
    in.add_result(result, in.is("set") ? in.type() : predicate_type);
  }
  in.add_source(in.term(1), source);
  in.add_source(in.term(2), source);
  if (const auto how = in.take_one_of({"and", "or", "xor"})) {
    out.mode |= static_cast<uint8_t>((*how + 1U) << combine_shift);
    in.add_source(in.term(3), predicate_type);
  }
  return true;
}

}  // namespace gnomon_sim
