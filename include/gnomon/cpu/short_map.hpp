#pragma once

#include <gnomon/cpu/stage_list.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/plan/slot.hpp>
#include <gnomon/runtime/profile_log.hpp>

// On the CPU, planning would take far longer than a short assignment itself. One that needs no tile,
// and whose axes merge into rows of adjacent or broadcast elements, goes straight to its kernel.
namespace gnomon::detail {

/// What that takes of a formula's type.
struct ShortMapType {
  int slots;
  int cost;
  int stages;
  bool adds;
  /// The inputs that stand for the tile of an optional stage.
  std::uint64_t optional_inputs;
};

struct ShortMap {
  static constexpr const char* name = "gnomon's evaluator";
  static constexpr index_t parallel_from = 2;
  static constexpr int kMostWalks = 48;
  /// Beyond this many elements, a stage that is repeated or broadcast is worth a plan.
  static constexpr index_t kMostWithStages = 256;
  /// Beyond this many a tuner's choices count.
  static constexpr index_t kMostUntuned = 1024;

  /// It points into the stack. `Map` takes no constant one, so a Graph cannot keep a copy.
  struct Work {
    CpuKernel kernel;
    const void* program;
    const CpuPanel& panel;
  };

  static void Map(index_t /*only*/, Work& work) { work.kernel(work.program, work.panel); }
};

/// Whether something that watches launches has to see this assignment planned.
bool is_planned_for_watchers(index_t size, SourceLocation caller);

/// For lanes that are too few for a pack, which go through the stack. The bits of `tensors` mark the
/// walks that point at elements.
void launch_narrow_map(CpuKernel kernel, const void* program, const CpuPanel& panel, int walks,
                       std::uint64_t tensors, SourceLocation caller);

void launch_short_map(ShortMap::Work& work, SourceLocation caller);

#if !defined(GNOMON_COMPILED)
GNOMON_DETAIL_ENTRY void launch_short_map(ShortMap::Work& work, SourceLocation caller) {
  Kernel<ShortMap, cpu>::Launch({StreamRef{}, caller}, 1, work);
}

GNOMON_DETAIL_ENTRY bool is_planned_for_watchers(index_t size, SourceLocation caller) {
  read_environment(caller);
  const Chooser* const chooser = this_thread.chooser;
  return this_thread.recording != nullptr || checks.finite || RunningProfiles::any() ||
         (chooser != nullptr && (chooser->sees_every_assignment || size > ShortMap::kMostUntuned));
}

struct NarrowMap {
  CpuKernel kernel;
  const void* program;
  int walks;
  std::uint64_t tensors;

  /// A `CpuKernel`.
  static void run(const void* erased, const CpuPanel& panel) {
    const auto [kernel, program, count, tensors] = *static_cast<const NarrowMap*>(erased);
    alignas(64) char packs[ShortMap::kMostWalks][64];
    PanelWalk walks[ShortMap::kMostWalks];
    CpuPanel padded = panel;
    padded.walks = walks;
    padded.rows = 1;
    for (index_t row = 0; row < panel.rows; ++row) {
      const auto copy = [&](int k, bool fetches) {
        char* const own = pointer_at<char>(panel.walks[k].offset + row * panel.walks[k].row_step);
        __builtin_memcpy(fetches ? packs[k] : own, fetches ? own : packs[k],
                         static_cast<std::size_t>(panel.lanes * walks[k].lane_step));
      };
      for (int k = 0; k < count; ++k) {
        const PanelWalk& given = panel.walks[k];
        walks[k] = {given.offset + row * given.row_step, given.lane_step, 0, 0};
        if (((tensors >> k) & 1U) == 0 || given.lane_step == 0) continue;
        walks[k].offset = address_of(packs[k]);
        __builtin_memset(packs[k], 0, sizeof packs[k]);
        if (k > 0) copy(k, true);
      }
      kernel(program, padded);
      copy(0, false);
    }
  }
};

GNOMON_DETAIL_ENTRY void launch_narrow_map(CpuKernel kernel, const void* program,
                                           const CpuPanel& panel, int walks, std::uint64_t tensors,
                                           SourceLocation caller) {
  const NarrowMap narrow{kernel, program, walks, tensors};
  ShortMap::Work work{NarrowMap::run, &narrow, panel};
  launch_short_map(work, caller);
}
#endif

/// False if the assignment needs a plan.
template <int N, class T>
GNOMON_DETAIL_FILLS bool run_short_map(const Tensor<cpu, N, T>& destination, const Slot<N>* slots,
                                       const ShortMapType& type, ChosenStores stores,
                                       const void* program, SourceLocation caller) {
  const Shape<N>& shape = TensorAccess::shape(destination);
  const index_t size = shape.size();
  const index_t low = address_of(destination.data());
  const index_t high = low + size * kSizeOf<T>;
  if (size == 0 || low == 0 || size > thresholds.map_section ||
      size * type.cost >= thresholds.parallel_work || !destination.is_contiguous() ||
      (is_watched() && is_planned_for_watchers(size, caller))) {
    return false;
  }
  PanelWalk walks[ShortMap::kMostWalks];
  walks[0] = walks[1] = {low, kSizeOf<T>, 0, 0};
  const int first_input = type.adds ? 2 : 1;
  int count = first_input;
  const auto skip_optional_inputs = [&] {
    while (((type.optional_inputs >> (count - first_input)) & 1U) != 0) walks[count++] = {};
  };
  // The lanes are the last axes, as far as every slot crosses them evenly, and the rows the others.
  int last = N - 1;
  while (last > 0 && shape[last] == 1) --last;
  int split = 0;
  for (int slot = 0; N > 1 && slot < type.slots; ++slot) {
    index_t step = slots[slot].stride[last];
    for (int axis = last - 1; axis >= split; --axis) {
      step *= shape[axis + 1];
      if (slots[slot].stride[axis] != step && shape[axis] != 1) split = axis + 1;
    }
  }
  index_t lanes = 1;
  for (int axis = split; axis < N; ++axis) lanes *= shape[axis];
  walks[0].row_step = walks[1].row_step = lanes * kSizeOf<T>;
  std::uint64_t tensors = type.adds ? 3 : 1;
  bool is_broadcast = split > 0;
  for (int slot = 0; slot < type.slots; ++slot) {
    const auto& [operand, stride] = std::pair<const Operand&, const Array<index_t, N>&>{
        slots[slot].operand, slots[slot].stride};
    const index_t lane_step = N > 0 ? stride[last] : 0;
    const index_t row_step = N > 1 && split > 0 ? stride[split - 1] : 0;
    index_t step = row_step;
    for (int axis = split - 2; N > 2 && axis >= 0; --axis) {
      step *= shape[axis + 1];
      if (stride[axis] != step && shape[axis] != 1) return false;
    }
    const bool is_tensor = operand.role == Role::direct;
    if (operand.producer != nullptr ||
        (is_tensor && lane_step != operand.element_bytes && lane_step != 0)) {
      return false;
    }
    if (operand.low < high && low < operand.high &&
        (operand.origin != low || operand.high != high || lane_step != kSizeOf<T> ||
         (split > 0 && row_step != walks[0].row_step))) {
      return false;
    }
    is_broadcast |= is_tensor && lane_step == 0;
    skip_optional_inputs();
    tensors |= std::uint64_t{is_tensor} << count;
    walks[count++] = {operand.origin, lane_step, row_step, 0};
  }
  if (size > ShortMap::kMostWithStages && type.stages > (is_broadcast ? 0 : 1)) return false;
  const CpuPanel panel{walks, split == 0 ? 1 : size / lanes, lanes};
  if (lanes * stores.lane_bytes < register_bytes()) {
    if (panel.rows > 8) return false;
    launch_narrow_map(stores.kernel, program, panel, count, tensors, caller);
  } else {
    ShortMap::Work work{stores.kernel, program, panel};
    launch_short_map(work, caller);
  }
  return true;
}

template <class Map>
inline constexpr ShortMapType kShortMapType{Map::Node::slots - 1,   Map::Node::cost,
                                            Map::Formulas::stages,
                                            Map::inputs > Map::Formulas::inputs,
                                            Map::Formulas::optional_inputs};

template <bool kAdds, class xpu, int N, class T, class E>
GNOMON_DETAIL_BUILDS bool store_if_short(const Tensor<xpu, N, T>& destination, const E& source,
                                         const Call& call) {
  using Node = typename E::Node;
  if constexpr (std::is_same_v<xpu, cpu> && (E::rank == N || Node::slots == 0)) {
    using Map = StoresOf<kAdds, Store<Node, T>>;
    if constexpr (!Map::Formulas::needs_tiles && Map::inputs < ShortMap::kMostWalks) {
      const Slot<N>* slots = nullptr;
      if constexpr (E::rank == N) slots = source.slots.data();
      if (!source.owners.is_empty() || !source.error.is_empty() ||
          !broadcasts_to(source.extents, destination.shape())) {
        return false;
      }
      const typename Map::Node program{{{}, {{{{}, source.node, kAdds}}}}};
      return run_short_map(destination, slots, kShortMapType<Map>, choose_stores(program, kNull<Map>),
                           &program, call.caller);
    }
  }
  return false;
}

}  // namespace gnomon::detail
