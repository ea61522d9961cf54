// Loads, stores and atomics.
#include <algorithm>
#include <cmath>

#include "decode/function_decoder.hpp"
#include "decode/lanewise.hpp"
#include "decode/real_math.hpp"
#include "exec/memory_access.hpp"

namespace gnomon_sim {
namespace {

void take_ordering_and_hints(InstructionDecoder& in) {
  in.out().is_strong =
      in.take_one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "cv"}).has_value();
  in.take_one_of({"weak", "cta", "gpu", "sys"});
  in.take("nc");
  in.take_one_of({"ca", "cg", "cs", "lu", "wb", "wt", "L1::evict_normal", "L1::evict_first",
                  "L1::evict_last", "L1::evict_unchanged", "L1::no_allocate"});
  in.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
}

void add_place(InstructionDecoder& in, size_t index) {
  Instruction& out = in.out();
  require(in.argument(index).form == Argument::Form::address && !out.type.is_predicate());
  out.flow = Flow::memory;
  out.space = in.take_space().value_or(Space::generic);
  const bool is_local = in.add_address(in.term(index));
  if (is_local || (out.space == Space::parameter && !in.function().syntax().is_kernel)) {
    out.space = Space::local;
  }
  if (out.space == Space::shared || out.space == Space::generic) {
    unsigned& granule = in.function().linker().program().shared_granule;
    granule = std::min(granule, out.type.bytes());
  }
}

const std::vector<Term>& take_elements(InstructionDecoder& in, size_t index) {
  const auto doublings = in.take_one_of({"v2", "v4", "v8"});
  Instruction& out = in.out();
  out.elements = doublings ? static_cast<uint8_t>(2U << *doublings) : 1;
  require(in.argument_count() == 2 && in.argument(index).terms.size() == out.elements &&
          out.access_bytes() <= 32);
  return in.argument(index).terms;
}

void decode_load(InstructionDecoder& in) {
  for (const Term& term : take_elements(in, 0)) in.add_result(term, in.type(), true);
  add_place(in, 1);
  Instruction& out = in.out();
  const bool is_known_argument =
      out.space == Space::parameter && out.last_operand().bank == Bank::constants &&
      out.offset % out.access_bytes() == 0 &&
      out.offset + out.access_bytes() <= in.function().linker().program().argument_bytes;
  out.run = is_known_argument ? load_argument : load_handler(in.type());
}

void decode_store(InstructionDecoder& in) {
  for (const Term& term : take_elements(in, 1)) in.add_source(term, in.type(), true);
  add_place(in, 0);
  in.out().run = store_handler(in.type());
}

enum class Atomic : uint8_t { add, min, max, bit_and, bit_or, bit_xor, exchange, cas, inc, dec };

template <class T, Atomic Operation>
uint64_t update_integer(uint64_t old, uint64_t b, uint64_t c) {
  const auto stored = static_cast<T>(old);
  const auto operand = static_cast<T>(b);
  switch (Operation) {
    case Atomic::add:
      return old + b;
    case Atomic::min:
      return operand < stored ? b : old;
    case Atomic::max:
      return operand > stored ? b : old;
    case Atomic::bit_and:
      return old & b;
    case Atomic::bit_or:
      return old | b;
    case Atomic::bit_xor:
      return old ^ b;
    case Atomic::exchange:
      return b;
    case Atomic::cas:
      return stored == operand ? c : old;
    case Atomic::inc:
      return stored >= operand ? 0 : old + 1;
    case Atomic::dec:
      return stored == 0 || stored > operand ? b : old - 1;
  }
  return old;
}

template <class T, size_t... Operation>
AtomicUpdate integer_update(uint8_t operation, std::index_sequence<Operation...> /*all*/) {
  return std::array{update_integer<T, static_cast<Atomic>(Operation)>...}[operation];
}

template <bool Flush>
uint64_t add_floats(uint64_t old, uint64_t b, uint64_t /*c*/) {
  const auto flushed = [](float value) { return Flush ? flush_subnormal(value) : value; };
  const auto real = [&](uint64_t bits) {
    return flushed(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  };
  return std::bit_cast<uint32_t>(canonical(flushed(real(old) + real(b))));
}

uint64_t add_doubles(uint64_t old, uint64_t b, uint64_t /*c*/) {
  return std::bit_cast<uint64_t>(std::bit_cast<double>(old) + std::bit_cast<double>(b));
}

template <const SmallFloat& Format>
uint64_t add_small_floats(uint64_t old, uint64_t b, uint64_t /*c*/) {
  const auto sum = [&](unsigned shift) {
    return uint64_t{Format.narrow(Format.widen(static_cast<uint16_t>(old >> shift)) +
                                  Format.widen(static_cast<uint16_t>(b >> shift)))}
           << shift;
  };
  return sum(0) | sum(16);
}

AtomicUpdate real_addition(InstructionDecoder& in) {
  const Type type = in.type();
  if (type.is_small_float()) {
    require(in.take("noftz"));
    return type.kind == TypeKind::half ? add_small_floats<half_format>
                                       : add_small_floats<bfloat_format>;
  }
  if (type.bits == 64) return add_doubles;
  // The PTX manual: on global memory it flushes subnormals, and on shared memory it does not.
  return in.out().space == Space::shared ? add_floats<false> : add_floats<true>;
}

void decode_atomic(InstructionDecoder& in) {
  const uint8_t operation =
      in.take_required({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  const auto is = [&](Atomic which) { return static_cast<Atomic>(operation) == which; };
  const size_t place = in.is("atom") ? 1 : 0;
  require(in.argument_count() == place + (is(Atomic::cas) ? 3 : 2));
  if (in.is("atom")) {
    in.add_result(in.term(0), in.type());
  } else {
    in.add_discarded_result();
  }
  in.add_source(in.term(place + 1), in.type());
  in.add_source(in.term(in.argument_count() - 1), in.type());
  add_place(in, place);

  Instruction& out = in.out();
  out.run = run_atomic;
  out.is_strong = true;
  out.mode = is(Atomic::exchange) ? atomic_overwrites : 0;
  if (in.type().is_integer()) {
    out.update = with_integer(in.type(), [&]<class T>(T) {
      return integer_update<T>(operation, std::make_index_sequence<10>{});
    });
  } else {
    require(is(Atomic::add));
    out.update = real_addition(in);
  }
}

void decode_async_copy(InstructionDecoder& in) {
  Instruction& out = in.out();
  require(in.take("async"));
  if (in.take("wait_all")) {
    out.flow = Flow::none;
    out.run = finish_async_copies;
    return;
  }
  in.take_required({"ca", "cg"});
  require(in.take("shared") && in.take("global") && in.argument_count() == 3);
  const uint64_t bytes = literal_bits(in.term(2), b64_type);
  require(bytes == 4 || bytes == 8 || bytes == 16);
  in.add_address(in.term(0));
  out.target = static_cast<uint32_t>(out.offset);
  in.add_address(in.term(1));
  out.type.bits = 32;
  out.elements = static_cast<uint8_t>(bytes / 4);
  out.flow = Flow::memory;
  out.space = Space::global;
  out.run = start_async_copy;
}

}  // namespace

bool decode_memory(InstructionDecoder& in) {
  if (in.is("cp")) {
    decode_async_copy(in);
    return true;
  }
  const bool loads = in.is("ld") || in.is("ldu");
  if (!loads && !in.is("st") && !in.is("atom") && !in.is("red")) return false;
  take_ordering_and_hints(in);
  if (loads) {
    decode_load(in);
  } else if (in.is("st")) {
    decode_store(in);
  } else {
    decode_atomic(in);
  }
  return true;
}

}  // namespace gnomon_sim
