#pragma once

#include <gnomon/cpu/panel.hpp>

// An input of a map *stands still* if it has one element for a whole row. That element is repeated
// into a buffer of two packs, which the loop reads like any other tensor. After each pair it *holds
// back* that input's address, so that the next pair finds the buffer again.
namespace gnomon::detail {

GNOMON_DETAIL_INLINE bool stands_still(const PanelWalk& walk) {
  return static_cast<std::uint64_t>(walk.lane_step) < static_cast<std::uint64_t>(walk.bytes);
}

/// What a map's kernel says of itself.
struct MapKernel {
  CpuKernel run;
  int pack;
  int outputs;
  int walks;
  /// A bit for each of the first 64 inputs that it can read one element at a time.
  std::uint64_t scalar_inputs;
};

/// Runs a map's kernel on buffers in place of its still inputs, whose walks then have no `bytes`.
/// It fills them for many rows at a time: a read that closely followed two stores would have to
/// wait for both.
struct RepeatStillInputs {
  using Loop = void (*)(const MapKernel& kernel, const void* node, const CpuPanel& whole);

  /// The unit's lanes have four bytes.
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const MapKernel& kernel, const void* node,
                                       const CpuPanel& whole) {
    constexpr index_t kPair = 8 * Unit::lanes;
    const int count = kernel.walks;
    const index_t room = greater<index_t>(4096, kPair * count);
    char* const memory = static_cast<char*>(__builtin_alloca_with_align(
        static_cast<std::size_t>(room + count * index_t{sizeof(PanelWalk) + sizeof(int)}), 512));
    auto* const walks = reinterpret_cast<PanelWalk*>(memory + room);
    int* const sources = reinterpret_cast<int*>(walks + count);
    const PanelWalk* const given = whole.walks;
    int source_count = 0;
    index_t changes = 0;
    for (int k = 0; k < count; ++k) {
      const PanelWalk& walk = given[k];
      walks[k] = {walk.offset, walk.lane_step, walk.row_step, 0, walk.bytes};
      const int input = k - kernel.outputs;
      if (!stands_still(walk) || input < 0 ||
          (input < 64 && ((kernel.scalar_inputs >> input) & 1U) != 0)) {
        continue;
      }
      int source = 0;
      while (source < source_count && !is_same(given[sources[source]], walk)) ++source;
      if (source == source_count) sources[source_count++] = k;
      walks[k] = {address_of(memory) + source * kPair, 0, 0, walk.bytes, 0};
      changes |= walk.row_step;
    }
    const index_t pitch = source_count * kPair;
    const index_t height = changes == 0 ? whole.rows : quick_quotient(room, pitch);
    for (int k = 0; k < count; ++k) {
      keep_branches();
      if (walks[k].task_step == 0) continue;
      walks[k].row_step = greater<index_t>(whole.lanes, kernel.pack) * walks[k].task_step +
                          (changes == 0 ? 0 : pitch);
    }
    CpuPanel panel{
        walks, 0, whole.lanes, nullptr, 1, whole.chosen, whole.access, whole.next_inputs};
    panel.access.holds_back = true;
    for (index_t row = 0;;) {
      panel.rows = lesser(height, whole.rows - row);
      for (int source = 0; source < source_count; ++source) {
        const PanelWalk& walk = given[sources[source]];
        Unit::repeat_elements({walk.offset + row * walk.row_step, walk.row_step}, walk.bytes,
                              {address_of(memory) + source * kPair, pitch},
                              changes == 0 ? 1 : panel.rows);
      }
      kernel.run(node, panel);
      row += height;
      if (row >= whole.rows) return;
      for (int k = 0; k < count; ++k) {
        keep_branches();
        if (walks[k].task_step == 0) walks[k].offset += height * walks[k].row_step;
      }
      for (index_t& ahead : panel.next_inputs.items)
        ahead += ahead != 0 ? 4 * height * panel.lanes : 0;
    }
  }

 private:
  GNOMON_DETAIL_INLINE static bool is_same(const PanelWalk& a, const PanelWalk& b) {
    return a.offset == b.offset && a.row_step == b.row_step && a.bytes == b.bytes;
  }
};

}  // namespace gnomon::detail
