// Copies, selects, packing, and addresses that change state space.
#include "decode/function_decoder.hpp"
#include "decode/lanewise.hpp"
#include "memory/address_space.hpp"

namespace gnomon_sim {
namespace {

template <class T>
void select(Warp& warp, const Instruction& instruction, Mask lanes) {
  auto values = load_as<Lanes<T>>(warp.source<T>(instruction.operands[2]));
  Warp::blend(values.data(), warp.source<T>(instruction.operands[1]),
              warp.predicate(instruction.operands[3]));
  warp.write(instruction.operands[0], values, lanes);
}

void move_predicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.write_predicate(instruction.operands[0], warp.predicate(instruction.operands[1]), lanes);
}

void pack(Warp& warp, const Instruction& instruction, Mask lanes) {
  const unsigned bits = instruction.source_type.bits;
  Lanes<uint64_t> whole{};
  for (unsigned part = 0; part < instruction.elements; ++part) {
    const uint32_t* values = warp.source<uint32_t>(instruction.operands[part + 1]);
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      whole[lane] |= (values[lane] & low_bits(bits)) << (part * bits);
    }
  }
  warp.write_bits(instruction.operands[0], whole, lanes);
}

void unpack(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint64_t> rest = warp.read_bits(instruction.last_operand());
  const unsigned bits = instruction.source_type.bits;
  for (unsigned part = 0; part < instruction.elements; ++part) {
    warp.write_bits(instruction.operands[part], rest, lanes);
    for (uint64_t& value : rest) value >>= bits;
  }
}

void offset_address(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint64_t> addresses = warp.read_bits(instruction.operands[1]);
  const uint64_t offset = instruction.offset;
  for (uint64_t& address : addresses) address += offset;
  warp.write_bits(instruction.operands[0], addresses, lanes);
}

/// There is no time here, so the clocks count warp instructions. They do let a timed loop end.
void read_clock(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint64_t> ticks;
  ticks.fill(warp.block->counts.warp_instructions);
  warp.write_bits(instruction.operands[0], ticks, lanes);
  warp.has_polled = true;
}

uint64_t window_of(Space space) {
  if (space == Space::shared) return shared_window;
  if (space == Space::local) return local_window;
  return space == Space::parameter ? parameter_window : 0;
}

void test_space(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Lanes<uint64_t> addresses = warp.read_bits(instruction.operands[1]);
  Mask inside = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    uint64_t window = addresses[lane] & ~(window_size - 1);
    if (window != shared_window && window != local_window) window = 0;
    if (window == window_of(instruction.space)) inside |= lane_bit(lane);
  }
  warp.write_predicate(instruction.operands[0], inside, lanes);
}

void decode_packing(InstructionDecoder& in, bool packs) {
  Instruction& out = in.out();
  const std::vector<Term>& parts = in.argument(packs ? 1 : 0).terms;
  require(parts.size() == 2 || parts.size() == 4);
  out.elements = static_cast<uint8_t>(parts.size());
  out.source_type.bits = static_cast<uint8_t>(in.type().bits / parts.size());
  out.flow = Flow::all_sources;
  out.run = packs ? pack : unpack;
  if (packs) {
    in.add_result(in.term(0), in.type());
    for (const Term& part : parts) in.add_source(part, out.source_type);
  } else {
    for (const Term& part : parts) in.add_result(part, out.source_type);
    in.add_source(in.term(1), in.type());
  }
}

void decode_mov(InstructionDecoder& in) {
  if (in.argument(0).terms.size() > 1 || in.argument(1).terms.size() > 1) {
    decode_packing(in, in.argument(1).terms.size() > 1);
    return;
  }
  const Term& source = in.term(1);
  if (source.kind == Term::Kind::variable) {
    in.add_result(in.term(0), in.type());
    in.add_address(source);
    in.out().run = offset_address;
  } else if (source.name == "%clock" || source.name == "%clock64" ||
             source.name == "%globaltimer") {
    in.add_result(in.term(0), in.type());
    in.out().run = read_clock;
  } else if (in.type().is_predicate()) {
    in.add_operands_alike(2);
    in.out().run = move_predicate;
  } else {
    with_register(in.type(), [&]<class T>(T) { return decode_alike(in, [](T a) { return a; }); });
  }
}

void decode_cvta(InstructionDecoder& in) {
  Space space = in.take_space().value_or(Space::generic);
  require(space != Space::generic && in.type().bits == 64);
  if (space == Space::parameter && !in.function().syntax().is_kernel) space = Space::local;
  in.add_result(in.term(0), in.type());
  in.add_address(in.term(1));
  in.out().offset += in.take("to") ? 0 - window_of(space) : window_of(space);
  in.out().run = offset_address;
}

}  // namespace

bool decode_move(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("mov")) {
    decode_mov(in);
  } else if (in.is("cvta")) {
    decode_cvta(in);
  } else if (in.is("selp")) {
    in.add_operands({in.type(), in.type(), in.type(), predicate_type});
    out.flow = Flow::selected;
    out.run = in.type().bits == 64 ? select<uint64_t> : select<uint32_t>;
  } else if (in.is("isspacep")) {
    constexpr std::array spaces{Space::global, Space::shared, Space::local};
    out.space = spaces[in.take_required({"global", "shared", "local"})];
    in.add_operands({predicate_type, b64_type});
    out.run = test_space;
  } else {
    return false;
  }
  return true;
}

}  // namespace gnomon_sim
