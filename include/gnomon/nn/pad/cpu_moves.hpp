#pragma once

#include <gnomon/core/view_rules.hpp>
#include <gnomon/cpu/panel.hpp>
#include <gnomon/simd/isa.hpp>

// The CPU's loops for a pad of a plain tensor and for its gradient. They move whole rows: the
// interior in packs, and the few elements of the border by a table.
namespace gnomon::detail {

/// One thing to do to some rows of each image.
struct RowMove {
  enum Action : int {
    /// The whole row gets the constant.
    fill,
    /// The interior is copied, and each border element gets the constant.
    frame,
    /// The interior and the border elements are copied.
    pad,
    /// The interior is copied, and the border elements are added to it.
    gather,
    /// Both are added.
    gather_more
  };

  Action action;
  index_t rows;
  PanelWalk to;
  PanelWalk from;
};

struct RowMoves {
  /// Beyond this many elements a border is better off in packs.
  static constexpr int kMostBorderElements = 32;
  static constexpr int kMostMoves = 32;

  /// An element of a border, and where it is in the source's row.
  struct BorderElement {
    index_t lane;
    index_t source;
    /// Those of one lane follow each other.
    bool is_first;
  };

  index_t lanes;
  Bounds interior;
  Bounds images;
  /// The tensors are beyond the cache.
  bool prefetches;
  const void* constant;
  int border_count = 0;
  int count = 0;
  BorderElement border[kMostBorderElements];
  RowMove moves[kMostMoves];
};

using RowMoveKernel = void (*)(const RowMoves& list);

/// A `RowMoveKernel`.
template <class T, bool kGradient>
struct MoveRows {
  static constexpr int kFirstAction = kGradient ? RowMove::gather : RowMove::fill;
  static constexpr int kLastAction = kGradient ? RowMove::gather_more : RowMove::pad;

  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const RowMoves& list) {
    for (index_t image = list.images.begin; image < list.images.end; ++image) {
      for (const RowMove& move : Span<const RowMove>{list.moves, list.count}) {
        const LaneWalk to{move.to.offset + image * move.to.task_step, move.to.row_step};
        const LaneWalk from{move.from.offset + image * move.from.task_step, move.from.row_step};
        unrolled<kFirstAction, kLastAction + 1>([&](auto action) GNOMON_DETAIL_LAMBDA {
          constexpr auto kAction = static_cast<RowMove::Action>(decltype(action)::value);
          if (move.action == kAction) run_rows<Unit, kAction>(list, to, from, move.rows);
        });
      }
    }
  }

  /// The lanes of `from` before the interior may lie outside the tensor.
  template <class Unit, RowMove::Action kAction>
  GNOMON_DETAIL_INLINE static void run_rows(const RowMoves& list, LaneWalk to, LaneWalk from,
                                            index_t rows) {
    constexpr bool kWhole = kAction == RowMove::fill;
    const index_t begin = kWhole ? 0 : list.interior.begin;
    const index_t end = kWhole ? list.lanes : list.interior.end;
    const Span<const RowMoves::BorderElement> border{list.border, kWhole ? 0 : list.border_count};
    const T constant = *static_cast<const T*>(list.constant);
    const bool prefetches = list.prefetches;
    do {
      for (index_t byte = 0; __builtin_expect(prefetches, 0) && byte < end * kSizeOf<T>;
           byte += 64) {
        prefetch_lines<1>(from.offset + byte + 2048);
      }
      run_interior<Unit, kAction>(to.offset + begin * kSizeOf<T>, from.offset + begin * kSizeOf<T>,
                                  end - begin, constant);
      serial::Pack<T, 1> value = constant;
      const auto run_element = [&](const RowMoves::BorderElement& element) GNOMON_DETAIL_LAMBDA {
        keep_branches();
        const auto read = [](LaneWalk row, index_t lane) GNOMON_DETAIL_LAMBDA {
          return *pointer_at<const T>(row.offset + lane * kSizeOf<T>);
        };
        if constexpr (kAction == RowMove::pad) {
          value = read(from, element.source);
        } else if constexpr (kAction != RowMove::frame) {
          // The source has what was just copied, and reading it there waits for no store.
          if (__builtin_expect(element.is_first, 1)) {
            value = read(kAction == RowMove::gather ? from : to, element.lane);
          }
          value = value + read(from, element.source);
        }
        pointer_at<T>(to.offset)[element.lane] = value[0];
      };
      const RowMoves::BorderElement* element = border.first;
      for (; kAction != RowMove::gather_more && border.end() - element >= 4; element += 4) {
        unrolled<0, 4>([&](auto k) GNOMON_DETAIL_LAMBDA { run_element(element[k.value]); });
      }
      for (; element != border.end(); ++element) run_element(*element);
      to.offset += to.step;
      from.offset += from.step;
    } while (--rows > 0);
  }

  template <class Unit, RowMove::Action kAction>
  GNOMON_DETAIL_INLINE static void run_interior(index_t to, index_t from, index_t lanes,
                                                T constant) {
    constexpr bool kAdds = kAction == RowMove::gather_more;
    const auto move = [&](auto unit, index_t lane) GNOMON_DETAIL_LAMBDA {
      using Own = decltype(unit);
      keep_branches();
      typename Own::template Pack<T> pack = constant;
      if constexpr (kAction != RowMove::fill) {
        pack = Own::template load_dense<T>({from, kSizeOf<T>}, lane);
      }
      if constexpr (kAdds) pack = Own::template load_dense<T>({to, kSizeOf<T>}, lane) + pack;
      Own::template store_dense<T>({to, kSizeOf<T>}, lane, pack, false);
    };
    const index_t last = lanes - Unit::lanes;
    index_t lane = 0;
    if (__builtin_expect(last >= 0, 1)) {
      for (; lane + Unit::lanes < last; lane += 2 * Unit::lanes) {
        move(Unit{}, lane);
        move(Unit{}, lane + Unit::lanes);
      }
      if constexpr (!kAdds) {
        if (lane < last) move(Unit{}, lane);
        return move(Unit{}, last);
      }
      for (; lane <= last; lane += Unit::lanes) move(Unit{}, lane);
    }
    for (; lane < lanes; ++lane) move(serial::Unit<cpu, 1>{}, lane);
  }
};

}  // namespace gnomon::detail
