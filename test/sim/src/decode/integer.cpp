// Integer arithmetic.
#include <algorithm>

#include "decode/lanewise.hpp"

namespace gnomon_sim {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T, class Signed, class Unsigned>
using WithSignOf = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;

/// The type of twice the width.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 2, WithSignOf<T, int32_t, uint32_t>,
                                std::conditional_t<sizeof(T) == 4, WithSignOf<T, int64_t, uint64_t>,
                                                   WithSignOf<T, Int128, Uint128>>>;

template <class T>
Wide<T> full_product(T a, T b) {
  return static_cast<Wide<T>>(a) * static_cast<Wide<T>>(b);
}

template <class T>
T high_product(T a, T b) {
  return static_cast<T>(full_product(a, b) >> (8 * sizeof(T)));
}

template <class T>
T wrapping_sum(T a, T b) {
  return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

template <class T>
T wrapping_negation(T a) {
  return static_cast<T>(0 - static_cast<uint64_t>(a));
}

// PTX leaves division by zero unspecified, and it does not trap. All bits set stands out.
template <class T>
T quotient(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::cmp_equal(b, -1) ? wrapping_negation(a) : static_cast<T>(a / b);
}

template <class T>
T remainder_of(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::cmp_equal(b, -1) ? T{0} : static_cast<T>(a % b);
}

// `Instruction::mode` of an instruction with a carry.
constexpr uint8_t reads_carry = 1;
constexpr uint8_t writes_carry = 2;

enum class Carrying : uint8_t { add, subtract, add_low_product, add_high_product };

template <class T, Carrying Operation>
void run_with_carry(Warp& warp, const Instruction& instruction, Mask lanes) {
  const uint64_t all_bits = low_bits(8 * sizeof(T));
  for (const unsigned lane : LanesOf{lanes}) {
    const auto a = static_cast<T>(warp.read_lane(instruction.operands[1], lane));
    const auto b = static_cast<T>(warp.read_lane(instruction.operands[2], lane));
    auto left = static_cast<uint64_t>(a);
    if (Operation == Carrying::add_low_product) left *= static_cast<uint64_t>(b);
    if (Operation == Carrying::add_high_product) left = static_cast<uint64_t>(high_product(a, b));
    const bool carries = (instruction.mode & reads_carry) != 0 && has_lane(warp.carry, lane);
    const Uint128 right =
        Uint128{warp.read_lane(instruction.last_operand(), lane)} + (carries ? 1 : 0);
    const Uint128 total =
        Operation == Carrying::subtract ? (left & all_bits) - right : (left & all_bits) + right;
    warp.destination<T>(instruction.operands[0])[lane] = static_cast<Stored<T>>(total);
    if ((instruction.mode & writes_carry) != 0) {
      warp.carry = (warp.carry & ~lane_bit(lane)) | lane_bit_if(total > all_bits, lane);
    }
  }
}

bool decode_with_carry(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("addc") || in.is("subc") || in.is("madc")) out.mode |= reads_carry;
  if (in.take("cc")) out.mode |= writes_carry;
  if (out.mode == 0) return false;
  const bool multiplies = in.is("mad") || in.is("madc");
  size_t operation = in.is("sub") || in.is("subc") ? 1 : 0;
  if (multiplies) operation = 2U + in.take_required({"lo", "hi"});
  in.add_operands_alike(multiplies ? 4 : 3);
  out.run = with_integer(in.type(), [&]<class T>(T) {
    using enum Carrying;
    return std::array{run_with_carry<T, add>, run_with_carry<T, subtract>,
                      run_with_carry<T, add_low_product>,
                      run_with_carry<T, add_high_product>}[operation];
  });
  return true;
}

/// The operations whose result does not depend on the sign.
template <class T>
bool decode_wrapping(InstructionDecoder& in) {
  if (in.is("add")) return decode_alike(in, [](T a, T b) { return a + b; });
  if (in.is("sub")) return decode_alike(in, [](T a, T b) { return a - b; });
  if (in.is("neg")) return decode_alike(in, [](T a) { return 0 - a; });
  if (in.is("mul") && in.take("lo")) return decode_alike(in, [](T a, T b) { return a * b; });
  if (in.is("mad") && in.take("lo")) {
    return decode_alike(in, [](T a, T b, T c) { return (a * b) + c; });
  }
  return false;
}

template <class T>
bool decode_widening(InstructionDecoder& in) {
  if constexpr (sizeof(T) < 8) {
    const Type type = in.type();
    const Type wide{.kind = type.kind, .bits = static_cast<uint8_t>(2 * type.bits)};
    if (in.is("mul")) {
      in.add_operands({wide, type, type});
      in.out().run = lanewise([](T a, T b) { return full_product(a, b); });
      return true;
    }
    if (in.is("mad")) {
      in.add_operands({wide, type, type, wide});
      in.out().run =
          lanewise([](T a, T b, Wide<T> c) { return wrapping_sum(full_product(a, b), c); });
      return true;
    }
  }
  return false;
}

template <class T>
bool decode_typed(InstructionDecoder& in) {
  if (in.take("wide")) return decode_widening<T>(in);
  if (in.is("mul") && in.take("hi")) {
    return decode_alike(in, [](T a, T b) { return high_product(a, b); });
  }
  if (in.is("mad") && in.take("hi")) {
    return decode_alike<Over::active>(
        in, [](T a, T b, T c) { return wrapping_sum(high_product(a, b), c); });
  }
  if (in.is("div")) return decode_alike<Over::active>(in, [](T a, T b) { return quotient(a, b); });
  if (in.is("rem")) {
    return decode_alike<Over::active>(in, [](T a, T b) { return remainder_of(a, b); });
  }
  if (in.is("min")) return decode_alike(in, [](T a, T b) { return std::min(a, b); });
  if (in.is("max")) return decode_alike(in, [](T a, T b) { return std::max(a, b); });
  if constexpr (std::is_signed_v<T>) {
    if (in.is("abs")) return decode_alike(in, [](T a) { return a < 0 ? wrapping_negation(a) : a; });
  }
  return false;
}

}  // namespace

bool decode_integer(InstructionDecoder& in) {
  if (!in.has_type() || !in.type().is_integer()) return false;
  return decode_with_carry(in) ||
         with_register(in.type(), [&]<class T>(T) { return decode_wrapping<T>(in); }) ||
         with_integer(in.type(), [&]<class T>(T) { return decode_typed<T>(in); });
}

}  // namespace gnomon_sim
