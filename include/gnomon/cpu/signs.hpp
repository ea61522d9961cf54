#pragma once

#include <gnomon/cpu/index_range.hpp>
#include <gnomon/cpu/panel.hpp>

// The CPU compares labels and lengths with positions into a tile of bytes: 1, 0 or -1.
namespace gnomon::detail {

inline constexpr std::int8_t kIgnoredSign = -128;

/// A short row is copied from `kSigns`, whose 0 is at this position.
inline constexpr int kSignRun = 32;

inline constexpr auto kSigns = [] {
  Array<std::int8_t, 2 * kSignRun + 1> signs{};
  for (int k = 0; k <= 2 * kSignRun; ++k)
    signs[k] = static_cast<std::int8_t>(clamped(kSignRun - k, -1, 1));
  return signs;
}();

/// Writes the sign of `index - position`, with an index for each row. The panel's first walk is the
/// result, and its second the position.
__attribute__((noinline)) GNOMON_DETAIL_HOT inline void write_signs(const index_t* indices,
                                                                    const CpuPanel& panel) {
  const PanelWalk to = panel.walks[0];
  const PanelWalk position = panel.walks[1];
  const index_t count = panel.lanes;
  const index_t rows = panel.rows;
  const bool in_order = to.lane_step == 1 && position.lane_step == 1;
  // A whole run may spill from a short row into those that are written later.
  index_t spilling = 0;
  if (count <= kSignRun && to.row_step == count) spilling = rows - divide_up(kSignRun, count) + 1;
  for (index_t row = 0; row < rows; ++row) {
    auto* const signs = pointer_at<std::int8_t>(to.offset + row * to.row_step);
    const index_t distance = indices[row] - position.offset - row * position.row_step;
    const index_t zero = clamped<index_t>(distance, -1, count);
    const bool is_ignored = indices[row] == kIgnoredIndex;
    if (in_order && !is_ignored && row < spilling) {
      __builtin_memcpy(signs, kSigns.data() + kSignRun - zero, kSignRun);
    } else if (in_order && !is_ignored) {
      const index_t before = greater<index_t>(zero, 0);
      __builtin_memset(signs, 1, static_cast<std::size_t>(before));
      __builtin_memset(signs + before, -1, static_cast<std::size_t>(count - before));
      if (zero >= 0 && zero < count) signs[zero] = 0;
    } else {
      for (index_t k = 0; k < count; ++k) {
        keep_branches();
        const auto sign =
            static_cast<std::int8_t>(clamped<index_t>(distance - k * position.lane_step, -1, 1));
        signs[k * to.lane_step] = is_ignored ? kIgnoredSign : sign;
      }
    }
  }
}

}  // namespace gnomon::detail
