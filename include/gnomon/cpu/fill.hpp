#pragma once

#include <gnomon/cpu/stage_list.hpp>

// How a gather reads its child. It cuts its panel into pieces in which the child's walks are evenly
// spaced, and has the child *fill* each one, with the kernels that it would have as a statement.
namespace gnomon::detail {

/// A formula without reductions, as `fill_panel` sees it. The panel's walks are its result and then
/// its slots, the first of which has the number `slot`.
struct Fill {
  CpuKernel kernel;
  const void* node;
  int inputs;
  int lane_bytes;
  int result_bytes;
  bool inlines;
  int slot;
  int slots;
  Span<const Stage> stages;
  /// By a slot's number, the size of its elements; 0 for a counter.
  const int* slot_bytes;
  const PanelCopies* copies;
};

/// Takes any steps, and any number of lanes.
void fill_panel(const Fill& fill, const CpuPanel& panel);

template <class Node>
constexpr void write_slot_bytes(int* bytes);

template <int... Ix, class... Child>
constexpr void write_slot_bytes_of(
    int* bytes, IndexedTuple<std::integer_sequence<int, Ix...>, Child...>* /*each*/) {
  (write_slot_bytes<Child>(bytes + sum_of_first<Ix>(Child::slots...)), ...);
}

template <class Node>
constexpr void write_slot_bytes([[maybe_unused]] int* bytes) {
  if constexpr (Node::kind == NodeKind::leaf) *bytes = kSizeOf<typename Node::Element>;
  if constexpr (Node::kind == NodeKind::map)
    write_slot_bytes_of(bytes, kNull<decltype(Node::children)>);
  if constexpr (Node::kind == NodeKind::reshape) write_slot_bytes<decltype(Node::child)>(bytes + 1);
}

/// Slot 0 is the result.
template <class Node>
inline constexpr auto kSlotBytes = [] {
  Array<int, 1 + Node::slots> bytes{};
  write_slot_bytes<Node>(bytes.data() + 1);
  return bytes;
}();

/// Writes a child's values as elements of type T.
template <class Child, class T>
class Filler {
 public:
  static constexpr int walks = 1 + Child::slots;

  explicit Filler(const Child& child) : program_{{{}, {{{{}, child, false}}}}} {
    if constexpr (!Map::copies) {
      Map::list(program_, stages_.data());
      stores_ = choose_stores(program_, kNull<Map>);
    }
  }

  void operator()(const CpuPanel& panel) const {
    if (panel.rows <= 0 || panel.lanes <= 0) return;
    if constexpr (!Map::copies) {
      fill_panel({stores_.kernel,
                  &program_,
                  Map::inputs,
                  stores_.lane_bytes,
                  kSizeOf<T>,
                  Map::inlines,
                  1,
                  Child::slots,
                  {stages_.data(), Map::Formulas::stages},
                  kSlotBytes<Child>.data(),
                  &kPanelCopies<Map::element_sizes>},
                 panel);
    } else if constexpr (Child::kind == NodeKind::leaf) {
      copy_panel<kSizeOf<T>>(panel.walks[1], panel.walks[0], panel.rows, panel.lanes);
    } else {
      GatherPanel<Child>::run(&item<0>(program_.stores).child, panel);
    }
  }

  /// The part of a gather's panel from a row and a lane on. The child's walks begin at `first`.
  void operator()(const CpuPanel& whole, int first, Bounds rows, Bounds lanes) const {
    PanelWalk own[walks];
    for (int k = 0; k < walks; ++k) {
      own[k] = whole.walks[k == 0 ? 0 : first + k - 1];
      own[k].offset += rows.begin * own[k].row_step + lanes.begin * own[k].lane_step;
    }
    (*this)({own, rows.end - rows.begin, lanes.end - lanes.begin, whole.faults});
  }

 private:
  using Map = StoresOf<false, Store<Child, T>>;

  typename Map::Node program_;
  Array<Stage, Map::Formulas::stages> stages_;
  ChosenStores stores_{};
};

/// For a single element a `Filler` would take far longer.
template <class T, class Child>
GNOMON_DETAIL_HOT void store_one(const Child& child, PanelWalk* walks, const FaultSlot* faults) {
  const auto one =
      CpuPanel{walks, 1, 1, faults}.in_registers<serial::Unit<cpu, 1>, 1 + Child::slots>();
  *pointer_at<T>(walks[0].offset) = static_cast<T>(child.load(one.full(one.walks, 0).after(1))[0]);
}

template <class T>
void fill_with_value(T value, const PanelWalk& to, index_t rows, index_t lanes) {
  copy_panel<kSizeOf<T>>({address_of(&value), 0, 0, 0}, to, rows, lanes);
}

}  // namespace gnomon::detail

#if !defined(GNOMON_COMPILED)
#include <gnomon/cpu/fill_panel.hpp>
#endif
