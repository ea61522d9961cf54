// Logic, shifts, and the instructions on bit fields.
#include <algorithm>
#include <functional>

#include "decode/lanewise.hpp"

namespace gnomon_sim {
namespace {

template <class T>
constexpr uint32_t width = sizeof(T) * 8;

template <class Operation>
void combine_predicates(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask result =
      Operation{}(warp.predicate(instruction.operands[1]), warp.predicate(instruction.operands[2]));
  warp.write_predicate(instruction.operands[0], result, lanes);
}

template <class Operation>
Handler logic_handler(Type type) {
  if (type.is_predicate()) return combine_predicates<Operation>;
  return with_register(
      type, []<class T>(T) { return lanewise([](T a, T b) -> T { return Operation{}(a, b); }); });
}

bool decode_logic(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("not")) {
    in.add_operands_alike(2);
    in.add_constant(~uint64_t{0}, in.type());
    out.run = logic_handler<std::bit_xor<>>(in.type());
  } else if (in.is("xor")) {
    in.add_operands_alike(3);
    out.run = logic_handler<std::bit_xor<>>(in.type());
  } else if (in.is("and") || in.is("or")) {
    in.add_operands_alike(3);
    out.flow = Flow::all_sources;
    out.run = in.is("and") ? logic_handler<std::bit_and<>>(in.type())
                           : logic_handler<std::bit_or<>>(in.type());
  } else if (in.is("lop3")) {
    in.out().flow = Flow::all_sources;
    decode_alike(in, [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
      uint32_t result = 0;
      for (unsigned row = 0; row < 8; ++row) {
        const uint32_t matches =
            ((row & 4U) != 0 ? a : ~a) & ((row & 2U) != 0 ? b : ~b) & ((row & 1U) != 0 ? c : ~c);
        result |= matches & (0 - ((table >> row) & 1U));
      }
      return result;
    });
  } else {
    return false;
  }
  return true;
}

template <class T>
T shift_right(T value, uint32_t count) {
  const auto shifted = static_cast<T>(value >> std::min(count, width<T> - 1));
  return std::is_signed_v<T> || count < width<T> ? shifted : T{0};
}

template <bool Left, bool Clamp>
Handler funnel_shift() {
  return lanewise([](uint32_t low, uint32_t high, uint32_t count) {
    const uint64_t both = (uint64_t{high} << 32U) | low;
    const uint32_t amount = Clamp ? std::min(count, 32U) : count % 32;
    return static_cast<uint32_t>(both >> (Left ? 32 - amount : amount));
  });
}

bool decode_shift(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("shf")) {
    const std::array handlers{funnel_shift<true, false>(), funnel_shift<true, true>(),
                              funnel_shift<false, false>(), funnel_shift<false, true>()};
    const unsigned direction = in.take_required({"l", "r"});
    out.run = handlers[(2 * direction) + in.take_required({"wrap", "clamp"})];
    in.add_operands_alike(4);
    return true;
  }
  if (in.is("shl")) {
    out.run = with_register(in.type(), []<class T>(T) {
      return lanewise([](T a, uint32_t count) -> T {
        return (a << (count % width<T>)) & (T{0} - static_cast<T>(count < width<T>));
      });
    });
  } else if (in.is("shr")) {
    out.run = with_integer(in.type(), []<class T>(T) {
      return lanewise([](T a, uint32_t count) { return shift_right(a, count); });
    });
  } else {
    return false;
  }
  in.add_operands({in.type(), in.type(), b32_type});
  return true;
}

template <class T>
T extract_field(T value, uint32_t position, uint32_t length) {
  position %= 256;
  length %= 256;
  if (length == 0) return 0;
  // Beyond the top, the shift supplies the zeros or sign bits that PTX asks for.
  const auto field = static_cast<uint64_t>(shift_right(value, position)) & low_bits(length);
  return std::is_signed_v<T> ? static_cast<T>(sign_extend(field, std::min(length, 64U)))
                             : static_cast<T>(field);
}

template <class T>
T insert_field(T field, T base, uint32_t position, uint32_t length) {
  position %= 256;
  if (position >= width<T>) return base;
  const auto mask = static_cast<T>(low_bits(length % 256) << position);
  return (base & ~mask) | ((field << position) & mask);
}

template <bool AsShift, class T>
uint32_t find_top_bit(T value) {
  auto bits = static_cast<std::make_unsigned_t<T>>(value);
  if (std::cmp_less(value, 0)) bits = static_cast<std::make_unsigned_t<T>>(~bits);
  if (bits == 0) return ~uint32_t{0};
  const auto zeros = static_cast<uint32_t>(std::countl_zero(bits));
  return AsShift ? zeros : width<T> - 1 - zeros;
}

template <class T>
T reverse_bits(T value) {
  T reversed = 0;
  for (unsigned bit = 0; bit < width<T>; ++bit, value >>= 1U) {
    reversed = (reversed << 1U) | (value & 1U);
  }
  return reversed;
}

uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
  const uint64_t bytes = (uint64_t{high} << 32U) | low;
  uint32_t result = 0;
  for (unsigned place = 0; place < 4; ++place, selectors >>= 4U) {
    const auto byte = static_cast<uint32_t>(bytes >> (8 * (selectors & 7U))) & 0xFFU;
    result |= ((selectors & 8U) != 0 ? (byte >> 7U) * 0xFFU : byte) << (8 * place);
  }
  return result;
}

template <bool Clamp>
Handler bit_mask() {
  return lanewise([](uint32_t position, uint32_t length) {
    const auto limited = [](uint32_t count) { return Clamp ? std::min(count, 32U) : count % 32; };
    return static_cast<uint32_t>(low_bits(limited(length)) << limited(position));
  });
}

bool decode_count(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("popc")) {
    out.run = with_register(
        in.type(), []<class T>(T) { return lanewise([](T a) { return std::popcount(a); }); });
  } else if (in.is("clz")) {
    out.run = with_register(
        in.type(), []<class T>(T) { return lanewise([](T a) { return std::countl_zero(a); }); });
  } else if (in.is("bfind")) {
    out.run = with_integer(in.type(), [as_shift = in.take("shiftamt")]<class T>(T) {
      return as_shift ? lanewise<Over::active>([](T a) { return find_top_bit<true>(a); })
                      : lanewise<Over::active>([](T a) { return find_top_bit<false>(a); });
    });
  } else {
    return false;
  }
  in.add_operands({b32_type, in.type()});
  return true;
}

bool decode_field(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("bfe")) {
    in.add_operands({in.type(), in.type(), b32_type, b32_type});
    out.run = with_integer(in.type(), []<class T>(T) {
      return lanewise<Over::active>([](T a, uint32_t position, uint32_t length) {
        return extract_field(a, position, length);
      });
    });
  } else if (in.is("bfi")) {
    in.add_operands({in.type(), in.type(), in.type(), b32_type, b32_type});
    out.flow = Flow::all_sources;
    out.run = with_register(in.type(), []<class T>(T) {
      return lanewise([](T a, T b, uint32_t position, uint32_t length) {
        return insert_field(a, b, position, length);
      });
    });
  } else if (in.is("brev")) {
    with_register(in.type(), [&]<class T>(T) {
      return decode_alike<Over::active>(in, [](T a) { return reverse_bits(a); });
    });
  } else if (in.is("prmt")) {
    out.flow = Flow::all_sources;
    decode_alike(in, [](uint32_t a, uint32_t b, uint32_t c) { return permute_bytes(a, b, c); });
  } else if (in.is("bmsk")) {
    in.add_operands_alike(3);
    out.run = in.take_required({"wrap", "clamp"}) == 0 ? bit_mask<false>() : bit_mask<true>();
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool decode_bitwise(InstructionDecoder& in) {
  return decode_logic(in) || decode_shift(in) || decode_count(in) || decode_field(in);
}

}  // namespace gnomon_sim
