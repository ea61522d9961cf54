#pragma once

#include <gnomon_sim/sim.hpp>
#include <memory>
#include <vector>

#include "exec/program.hpp"

namespace gnomon_sim {

struct Block;

enum class Progress : uint8_t {
  finished,
  paused,
  polling,  ///< Paused, and it may be waiting for work on another stream.
};

/// One launch under way. It runs a block at a time, and pauses often so that other work can land.
class GridRun {
 public:
  /// `launch` has all but its counts.
  GridRun(const Program& program, const LaunchRecord& launch,
          const std::vector<uint8_t>& arguments);
  GridRun(const GridRun&) = delete;
  GridRun(GridRun&&) = delete;
  GridRun& operator=(const GridRun&) = delete;
  GridRun& operator=(GridRun&&) = delete;
  ~GridRun();

  /// Throws a Fault that names the block, the thread and the instruction.
  Progress resume();

  [[nodiscard]] LaunchRecord record() const;

 private:
  void number_threads();
  void begin_block();
  /// Gives each warp a turn. Returns whether the block has finished.
  bool run_round();
  [[nodiscard]] std::string describe_place(unsigned lane) const;

  LaunchRecord launch_;
  std::unique_ptr<Block> block_;
  uint64_t next_block_ = 0;
  bool is_inside_block_ = false;
};

}  // namespace gnomon_sim
