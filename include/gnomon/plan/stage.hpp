#pragma once

#include <gnomon/core/aggregates.hpp>

// The CPU cuts a formula into *stages*: reductions, gathers, and maps that are worth computing
// apart. Each has a kernel of its own, and leaves its values in a tile, which the formula around it
// reads like a tensor. `cpu/stages.hpp` does the cutting, and this is what the planner learns of
// it.
namespace gnomon::detail {

struct CpuPanel;
struct PanelWalk;
struct Space;
struct Stage;
struct Statement;

/// How a panel's memory may be used.
struct CpuAccess {
  /// A gather's full packs may use a dense cursor.
  bool dense = false;
  /// No destination is also read.
  bool only_writes = false;
  bool streaming = false;
  bool prefetches = false;
  /// A map moves each input back by its `task_step` for each lane. See `cpu/still_inputs.hpp`.
  bool holds_back = false;
  /// Each row of the tile of signs that it writes or reads is a `SignRow`. See `cpu/signs.hpp`.
  bool has_places = false;
};

/// Every kernel works on one panel, whose walks are its outputs and then its inputs.
using CpuKernel = void (*)(const void* node, const CpuPanel& panel);

using PanelCopy = void (*)(const PanelWalk& from, const PanelWalk& to, index_t rows, index_t lanes);

/// For each size of element that a formula has.
struct PanelCopies {
  PanelCopy by_size[4];

  const PanelCopy& of(int bytes) const {
    return by_size[__builtin_ctz(static_cast<unsigned>(bytes))];
  }
};

/// A reduction that has the plain sum of its input in its state, as `sum` and `var` do.
struct TotalType {
  int field = -1;
  /// An address that stands for the type of that input, and how to compare two of those.
  const void* input_tag = nullptr;
  const void* (*input_of)(const void* node) = nullptr;
  bool (*same)(const void* first_input, const void* second_input) = nullptr;
};

/// The axes of a reshape's child, fastest first, with the strides of all its slots along each.
struct ChildAxes {
  int rank;
  const index_t* extent;
  const index_t* strides;
};

struct StageType {
  enum Kind : unsigned char { map, gather, reshape, reduction };

  Kind kind = map;
  /// Stores that inline their stages can also compute this one themselves.
  bool is_optional = false;
  bool has_pads = false;
  bool rounds = false;
  /// These take in the stages inside it.
  int slots = 0;
  int stages = 1;
  /// How many of a gather's first slots only say where it picks.
  int index_slots = 0;
  /// How many walks its input formula reads: as its own kernel computes it, and inlined.
  int inputs[2] = {};
  /// Those of its own kernel.
  int cost = 0;
  int lane_bytes = 4;
  int results = 1;
  int result_bytes[2] = {};
  /// Whether two of its nodes hold the same numbers. Null if they must not share their values.
  bool (*same)(const void* first, const void* second) = nullptr;

  // For a reshape. See `unravel.hpp`, which only files with one compile.
  ChildAxes (*child_axes)(const void* node) = nullptr;
  void (*unravel)(Statement& statement, Space& space, Stage& stage) = nullptr;

  // For a reduction.
  int passes = 1;
  int fields = 0;
  int field_bytes[3] = {};
  /// Its results are not simply its state.
  bool finishes = false;
  /// It can keep the terms that it sums for the map above it, which then skips its copy of the
  /// input.
  bool keeps_terms = false;
  TotalType total{};
};

/// A formula lists its stages in the order of their slots, each before those inside it.
struct Stage {
  const StageType* type;
  const void* node;
  int slot;
  /// A reduction's lanes run along an axis that it reduces. Null for a reshape that is only a view.
  CpuKernel kernel;
  /// For a reduction: with an output in each lane, and to merge its states.
  CpuKernel by_columns;
  CpuKernel merge;
  const void* reducer;
  /// The widest lane of its first kernel, which may be narrower than that of the second.
  int row_lane_bytes;
};

/// The kernel that writes a statement's destinations.
struct StoresKernel {
  CpuKernel kernel = nullptr;
  int inputs = 0;
  int cost = 0;
  int lane_bytes = 4;
  /// It has the code of its optional stages too.
  bool inlines = false;
  /// It only copies a tensor, or the results of a stage.
  bool copies = false;
  /// The input that it can read as `SignRow`s, or -1.
  int sign_input = -1;
};

}  // namespace gnomon::detail
