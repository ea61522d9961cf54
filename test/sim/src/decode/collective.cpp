// Shuffles, votes, matches and reductions. A handler runs once its lanes have met, and finds what
// each of them brought in `Warp::offered`.
#include <algorithm>

#include "decode/instruction_decoder.hpp"
#include "exec/undefined.hpp"

namespace gnomon_sim {
namespace {

enum class Shuffle : uint8_t { up, down, butterfly, index };

Mask partners_of(const Warp& warp, unsigned lane) { return warp.members[lane] & warp.alive; }

/// `strays` read from a lane that took no part.
void report_strays(Warp& warp, Mask strays, const Lanes<uint32_t>& sources) {
  for (const unsigned lane : LanesOf{strays}) {
    if (!has_lane(warp.members[lane] & warp.present, sources[lane])) continue;
    raise_fault(cudaErrorLaunchFailure, lane,
                {"missed shuffle: lane ", sources[lane], " is named in the mask ",
                 hex(warp.members[lane]), " and read from, but has exited"});
  }
  mark_undefined(warp, warp.current->operands[0], strays);
  note_undefined_origin(warp, "shuffle that read a lane outside its mask or block");
}

template <Shuffle Mode>
void shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const uint32_t* selectors = warp.source<uint32_t>(instruction.operands[3]);
  const uint32_t* limits = warp.source<uint32_t>(instruction.operands[4]);
  Lanes<uint32_t> sources;
  Mask in_range = 0;
  Mask joined = 0;
  Mask undefined = 0;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const uint32_t selector = selectors[lane] % warp_size;
    const uint32_t segment = (limits[lane] >> 8U) % warp_size;
    const uint32_t limit = (lane & segment) | ((limits[lane] % warp_size) & ~segment);
    uint32_t source = (lane & segment) | (selector & ~segment);
    if constexpr (Mode == Shuffle::up) source = lane - selector;
    if constexpr (Mode == Shuffle::down) source = lane + selector;
    if constexpr (Mode == Shuffle::butterfly) source = lane ^ selector;
    const bool is_valid = Mode == Shuffle::up ? lane >= limit + selector : source <= limit;
    source = is_valid ? source : lane;
    sources[lane] = source;
    in_range |= lane_bit_if(is_valid, lane);
    joined |= ((partners_of(warp, lane) >> source) & 1U) << lane;
    undefined |= ((warp.offered_undefined >> source) & 1U) << lane;
  }
  Lanes<uint32_t> values;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    values[lane] =
        has_lane(joined, lane) ? static_cast<uint32_t>(warp.offered[sources[lane]]) : ~uint32_t{0};
  }
  warp.write(instruction.operands[0], values, lanes);
  warp.write_predicate(instruction.operands[1], in_range, lanes);
  mark_undefined(warp, instruction.operands[0], undefined & lanes);
  if ((lanes & ~joined) != 0) report_strays(warp, lanes & ~joined, sources);
}

Mask lanes_offering(const Warp& warp, uint64_t value) {
  Mask same = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    same |= lane_bit_if(warp.offered[lane] == value, lane);
  }
  return same;
}

enum class Vote : uint8_t { all, any, uniform, ballot };

void vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto mode = static_cast<Vote>(instruction.mode);
  const Mask ayes = lanes_offering(warp, 1);
  Lanes<uint32_t> ballots;
  Mask all = 0;
  Mask any = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    ballots[lane] = ayes & partners_of(warp, lane);
    all |= lane_bit_if(ballots[lane] == partners_of(warp, lane), lane);
    any |= lane_bit_if(ballots[lane] != 0, lane);
  }
  if (mode == Vote::ballot) {
    warp.write(instruction.operands[0], ballots, lanes);
  } else {
    const std::array outcomes{all, any, all | ~any};
    warp.write_predicate(instruction.operands[0], outcomes[instruction.mode], lanes);
  }
}

template <bool All>
void match(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint32_t> results{};
  Mask unanimous = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    const Mask same = lanes_offering(warp, warp.offered[lane]) & partners_of(warp, lane);
    if (same == partners_of(warp, lane)) unanimous |= lane_bit(lane);
    results[lane] = All && !has_lane(unanimous, lane) ? 0 : same;
  }
  warp.write(instruction.operands[0], results, lanes);
  warp.write_predicate(instruction.operands[1], unanimous, lanes);
}

int64_t combine(uint8_t operation, int64_t a, int64_t b) {
  const std::array results{a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b};
  return results[operation];
}

void reduce(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto value_of = [&](unsigned lane) {
    const uint64_t bits = warp.offered[lane];
    return instruction.type.is_signed() ? sign_extend(bits, 32) : static_cast<int64_t>(bits);
  };
  while (lanes != 0) {
    const Mask group = partners_of(warp, first_lane(lanes));
    int64_t total = value_of(first_lane(group));
    for (const unsigned lane : LanesOf{group & (group - 1)}) {
      total = combine(instruction.mode, total, value_of(lane));
    }
    Lanes<uint32_t> totals;
    totals.fill(static_cast<uint32_t>(total));
    warp.write(instruction.operands[0], totals, lanes & group);
    if ((warp.offered_undefined & group) != 0) {
      mark_undefined(warp, instruction.operands[0], lanes & group);
    }
    lanes &= ~group;
  }
}

void synchronize(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  while (lanes != 0) {
    const Mask members = warp.members[first_lane(lanes)];
    warp.block->shared.synchronize_lanes(warp.index, members);
    lanes &= ~members;
  }
}

void read_active_mask(Warp& warp, const Instruction& instruction, Mask lanes) {
  Lanes<uint32_t> masks;
  masks.fill(lanes);
  warp.write(instruction.operands[0], masks, lanes);
}

/// Appends `d` or `d|p`.
void add_result_and_predicate(InstructionDecoder& in) {
  const std::vector<Term>& results = in.argument(0).terms;
  in.add_result(results.at(0), b32_type);
  if (results.size() > 1) {
    in.add_result(results[1], predicate_type);
  } else {
    in.add_discarded_result();
  }
}

}  // namespace

bool decode_collective(InstructionDecoder& in) {
  Instruction& out = in.out();
  if (in.is("activemask")) {
    in.add_operands({b32_type});
    out.run = read_active_mask;
    return true;
  }
  Flow flow = Flow::none;
  if (in.is("shfl")) {
    constexpr std::array handlers{shuffle<Shuffle::up>, shuffle<Shuffle::down>,
                                  shuffle<Shuffle::butterfly>, shuffle<Shuffle::index>};
    out.run = handlers[in.take_required({"up", "down", "bfly", "idx"})];
    flow = Flow::exchanged;
    add_result_and_predicate(in);
    for (size_t i = 1; i <= 4; ++i) in.add_source(in.term(i), b32_type);
  } else if (in.is("vote")) {
    out.run = vote;
    out.mode = in.take_required({"all", "any", "uni", "ballot"});
    out.source_type = predicate_type;
    in.add_operands({in.type(), predicate_type, b32_type});
  } else if (in.is("match")) {
    out.run = in.take_required({"any", "all"}) == 0 ? match<false> : match<true>;
    add_result_and_predicate(in);
    in.add_source(in.term(1), in.type());
    in.add_source(in.term(2), b32_type);
  } else if (in.is("redux")) {
    require(in.type().is_integer());
    out.run = reduce;
    flow = Flow::exchanged;
    out.mode = in.take_required({"add", "min", "max", "and", "or", "xor"});
    in.add_operands_alike(3);
  } else if (in.is("bar") && in.take("warp")) {
    out.run = synchronize;
    in.add_source(in.term(0), b32_type);
  } else {
    return false;
  }
  require(in.take("sync"));
  out.control = Control::collective;
  out.flow = flow;
  return true;
}

}  // namespace gnomon_sim
