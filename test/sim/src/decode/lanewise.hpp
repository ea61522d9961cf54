// Makes a handler from a function of one lane's values. The loop over lanes vectorises.
#pragma once

#include <utility>

#include "decode/instruction_decoder.hpp"
#include "exec/warp.hpp"

namespace gnomon_sim {

/// `all` computes idle lanes too, which is fastest unless the function does not vectorise.
enum class Over : uint8_t { all, active };

template <class Operation, class Signature>
struct Lanewise;

template <class Operation, class Result, class... Sources>
struct Lanewise<Operation, Result (Operation::*)(Sources...) const> {
  static constexpr size_t source_count = sizeof...(Sources);

  template <Over Which>
  static void run(Warp& warp, const Instruction& instruction, Mask lanes) {
    compute<Which>(warp, instruction, lanes, std::index_sequence_for<Sources...>{});
  }

 private:
  template <Over Which, size_t... Index>
  static void compute(Warp& warp, const Instruction& instruction, Mask lanes,
                      std::index_sequence<Index...> /*indices*/) {
    apply<Which>(warp, instruction.operands[0], lanes,
                 warp.source<Sources>(instruction.operands[Index + 1])...);
  }

  template <Over Which>
  static void apply(Warp& warp, Operand result, Mask lanes, const Stored<Sources>*... sources) {
    const auto at = [&](unsigned lane) {
      return static_cast<Stored<Result>>(Operation{}(static_cast<Sources>(sources[lane])...));
    };
    if constexpr (Which == Over::all) {
      Lanes<Stored<Result>> values;
      for (unsigned lane = 0; lane < warp_size; ++lane) values[lane] = at(lane);
      warp.write(result, values, lanes);
    } else {
      Stored<Result>* values = warp.destination<Result>(result);
      for (const unsigned lane : LanesOf{lanes}) values[lane] = at(lane);
    }
  }
};

template <class Operation>
using LanewiseOf = Lanewise<Operation, decltype(&Operation::operator())>;

/// `Operation` is a lambda without captures. Its signature gives the types of the operands.
template <Over Which = Over::all, class Operation>
Handler lanewise(Operation /*operation*/) {
  return LanewiseOf<Operation>::template run<Which>;
}

/// Decodes an instruction whose operands all have its one type.
template <Over Which = Over::all, class Operation>
bool decode_alike(InstructionDecoder& in, Operation operation) {
  in.add_operands_alike(LanewiseOf<Operation>::source_count + 1);
  in.out().run = lanewise<Which>(operation);
  return true;
}

/// Calls `visit` with a value of the C++ integer type that matches `type`.
template <class Visit>
auto with_integer(Type type, Visit visit) {
  require(type.is_integer() && type.bits >= 16);
  if (type.bits == 16) return type.is_signed() ? visit(int16_t{}) : visit(uint16_t{});
  if (type.bits == 32) return type.is_signed() ? visit(int32_t{}) : visit(uint32_t{});
  return type.is_signed() ? visit(int64_t{}) : visit(uint64_t{});
}

/// The same for the unsigned type of the register: enough where high bits never reach low ones.
template <class Visit>
auto with_register(Type type, Visit visit) {
  return type.bits == 64 ? visit(uint64_t{}) : visit(uint32_t{});
}

}  // namespace gnomon_sim
