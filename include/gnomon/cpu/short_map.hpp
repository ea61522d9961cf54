#pragma once

#include <gnomon/cpu/stage_list.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/plan/slot.hpp>
#include <gnomon/runtime/profile_log.hpp>

// On the CPU, planning would take far longer than a short assignment itself. One that needs no
// tile, and whose axes merge into rows of adjacent or broadcast elements, goes straight to its
// kernel.
namespace gnomon::detail {

/// What that takes of a formula's type.
struct ShortMapType {
  int slots;
  int cost;
  int stages;
  bool adds;
  /// The inputs that stand for the tile of an optional stage.
  std::uint64_t optional_inputs;
  /// Those for the tile of a reshape. Its position takes that place, and is 0 in a view.
  std::uint64_t reshaped_inputs;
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

/// For rows that are too short for a pack, and are laid end to end on the stack. False, with
/// nothing done, if they do not fit there.
bool launch_narrow_map(CpuKernel kernel, const void* program, const CpuPanel& panel, int walks,
                       int pack, const SourceLocation& caller);

void launch_short_map(ShortMap::Work& work, const SourceLocation& caller);

#if !defined(GNOMON_COMPILED)
GNOMON_DETAIL_ENTRY void launch_short_map(ShortMap::Work& work, const SourceLocation& caller) {
  note_write(work.panel.walks[0].offset, caller);
  Kernel<ShortMap, cpu>::Launch({StreamRef{}, caller}, 1, work);
}

GNOMON_DETAIL_ENTRY bool is_planned_for_watchers(index_t size, SourceLocation caller) {
  read_environment(caller);
  const Chooser* const chooser = this_thread.chooser;
  return this_thread.recording != nullptr || checks.finite || RunningProfiles::any() ||
         (chooser != nullptr && (chooser->sees_every_assignment || size > ShortMap::kMostUntuned));
}

struct NarrowMap {
  static constexpr int kRoom = 4096;
  /// Beyond this many elements, a plan moves them faster.
  static constexpr index_t kMostElements = 64;

  CpuKernel kernel;
  const void* program;
  int walks;
  int pack;
  /// The bytes of each walk's copy.
  int pitch;

  static bool is_flat(const PanelWalk& walk, const CpuPanel& panel) {
    return panel.rows == 1 || walk.row_step == panel.lanes * walk.lane_step;
  }

  template <int kBytes>
  static void flatten(char* to, const PanelWalk& from, const CpuPanel& panel) {
    const index_t step = from.lane_step;
    for (index_t row = 0, rows = panel.rows, lanes = panel.lanes; row < rows; ++row) {
      const char* element = pointer_at<char>(from.offset + row * from.row_step);
      for (index_t left = lanes; left > 0; --left, to += kBytes, element += step) {
        keep_branches();
        __builtin_memcpy(to, element, kBytes);
      }
    }
  }

  /// A `CpuKernel`.
  static void run(const void* erased, const CpuPanel& panel) {
    const NarrowMap& map = *static_cast<const NarrowMap*>(erased);
    const index_t size = panel.rows * panel.lanes;
    const bool fills_pack = size >= map.pack;
    alignas(64) char room[kRoom];
    PanelWalk walks[ShortMap::kMostWalks];
    for (int k = 0; k < map.walks; ++k) {
      const PanelWalk& given = panel.walks[k];
      const int bytes = given.bytes;
      walks[k] = {given.offset, given.lane_step, 0, 0, bytes};
      if (bytes == 0 || (is_flat(given, panel) && (fills_pack || given.lane_step == 0))) continue;
      char* const copy = room + index_t{k} * map.pitch;
      walks[k] = {address_of(copy), bytes, 0, 0, bytes};
      if (!fills_pack) __builtin_memset(copy, 0, 64);
      if (k == 0) continue;
      if (bytes >= 4) (bytes == 4 ? flatten<4> : flatten<8>)(copy, given, panel);
      if (bytes < 4) (bytes == 1 ? flatten<1> : flatten<2>)(copy, given, panel);
    }
    map.kernel(map.program, {walks, 1, size});
    if (fills_pack) return;
    __builtin_memcpy(pointer_at<char>(panel.walks[0].offset), room,
                     static_cast<std::size_t>(size * walks[0].bytes));
  }
};

GNOMON_DETAIL_ENTRY bool launch_narrow_map(CpuKernel kernel, const void* program,
                                           const CpuPanel& panel, int walks, int pack,
                                           const SourceLocation& caller) {
  const index_t size = panel.rows * panel.lanes;
  const int pitch = size <= pack ? 64 : 8 * NarrowMap::kMostElements;
  if (size > NarrowMap::kMostElements || walks * pitch > NarrowMap::kRoom) return false;
  for (const PanelWalk& walk : Span<PanelWalk>{panel.walks, walks}) {
    if (walk.bytes == 0 && !NarrowMap::is_flat(walk, panel)) return false;
  }
  const NarrowMap narrow{kernel, program, walks, pack, pitch};
  ShortMap::Work work{NarrowMap::run, &narrow, panel};
  launch_short_map(work, caller);
  return true;
}
#endif

/// False if the assignment needs a plan. Inlined, most of its questions are answered by the type.
template <int N, class T>
GNOMON_DETAIL_BUILDS bool run_short_map(const Tensor<cpu, N, T>& destination, const Slot<N>* slots,
                                        const ShortMapType& type, ChosenStores stores,
                                        const void* program, const SourceLocation& caller) {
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
  const int first_input = type.adds ? 2 : 1;
  int count = first_input;
  const auto skip_optional_inputs = [&] {
    while (__builtin_expect(((type.optional_inputs >> (count - first_input)) & 1U) != 0, 0))
      walks[count++] = {};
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
  for (int k = 0; k < first_input; ++k) {
    keep_branches();
    walks[k] = {low, kSizeOf<T>, lanes * kSizeOf<T>, 0, kSizeOf<T>};
  }
  bool is_broadcast = split > 0;
  for (int slot = 0; slot < type.slots; ++slot) {
    const Operand& operand = slots[slot].operand;
    const auto& stride = slots[slot].stride;
    const index_t lane_step = N > 0 ? stride[last] : 0;
    const index_t row_step = N > 1 && split > 0 ? stride[split - 1] : 0;
    index_t step = row_step;
    for (int axis = split - 2; N > 2 && axis >= 0; --axis) {
      step *= shape[axis + 1];
      if (stride[axis] != step && shape[axis] != 1) return false;
    }
    const bool is_tensor = operand.element_bytes != 0;
    if (operand.producer != nullptr || operand.role == Role::indirect ||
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
    if (!is_tensor && ((type.reshaped_inputs >> (count - first_input)) & 1U) != 0 &&
        (operand.origin | lane_step | row_step) != 0) {
      return false;
    }
    walks[count++] = {operand.origin, lane_step, row_step, 0, operand.element_bytes};
  }
  if (size > ShortMap::kMostWithStages && type.stages > (is_broadcast ? 0 : 1)) return false;
  const CpuPanel panel{walks, split == 0 ? 1 : size / lanes, lanes};
  // A plan lays many short rows end to end.
  if (panel.rows > 32 && lanes * stores.lane_bytes < index_t{2} * register_bytes()) return false;
  if (lanes * stores.lane_bytes < register_bytes()) {
    return launch_narrow_map(stores.kernel, program, panel, count,
                             register_bytes() / stores.lane_bytes, caller);
  }
  ShortMap::Work work{stores.kernel, program, panel};
  launch_short_map(work, caller);
  return true;
}

template <class Map>
inline constexpr ShortMapType kShortMapType{
    Map::Node::slots - 1,
    Map::Node::cost,
    Map::Formulas::stages - __builtin_popcountll(Map::Formulas::reshaped_inputs),
    Map::inputs > Map::Formulas::inputs,
    Map::Formulas::optional_inputs,
    Map::Formulas::reshaped_inputs};

template <bool kAdds, class xpu, int N, class T, class E>
concept MayBeShort = std::is_same_v<xpu, cpu> && (E::rank == N || E::Node::slots == 0) &&
                     !StoresOf<kAdds, Store<typename E::Node, T>>::Formulas::needs_tiles &&
                     StoresOf<kAdds, Store<typename E::Node, T>>::inputs < ShortMap::kMostWalks;

template <bool kAdds, int N, class T, class E>
GNOMON_DETAIL_BUILDS bool store_if_short(const Tensor<cpu, N, T>& destination, const E& source,
                                         const Call& call) {
  using Map = StoresOf<kAdds, Store<typename E::Node, T>>;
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

}  // namespace gnomon::detail
