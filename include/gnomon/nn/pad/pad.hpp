#pragma once

#include <gnomon/expr/gather.hpp>
#include <gnomon/nn/pad/cpu.hpp>

namespace gnomon {

struct PadOptions {
  PadMode mode = PadMode::constant;
  detail::ElementValue value = 0;
};

namespace detail {

// A prepared pad has no more use for its positions, so their slots carry what `load` has to know of
// the piece.

struct PadPiece {
  index_t shows_constant;
  index_t unused = 0;
};

/// How often each element of a piece is shown along one axis, and the gap between its first two
/// copies.
struct CopiesInPiece {
  index_t count;
  index_t gap;
};

template <class AnyPanel, class Known>
GNOMON_DETAIL_INLINE void leave_in_slot(AnyPanel& panel, int slot, const Known& known) {
  panel.walks[slot] = bits_as<LaneWalk>(known);
  panel.row_steps[slot] = panel.task_steps[slot] = 0;
}

/// The K slots are positions on the padded axes. The child's walks go on straight past its ends, so
/// the interior needs no arithmetic, and a border moves them back.
template <class Child, int K>
struct Padding : NodeOver<typename Child::Value, K, 8, Child> {
  Child child;
  Array<PaddedAxis, K> axes;
  Array<StridesOf<Child>, K> strides;
  PadMode mode;

  static constexpr bool has_pads = true;
  static constexpr bool is_provisional = Child::is_provisional;
  static constexpr NodeKind kind = NodeKind::pad;

  /// Moves whole rows of a plain tensor, if the panel allows it.
  template <bool kGradient, class T>
  bool fill_rows(const CpuPanel& panel, T constant) const {
    if constexpr (std::is_same_v<Child, Leaf<T>> && sizeof(T) >= 4) {
      index_t source_strides[K];
      for (int k = 0; k < K; ++k) source_strides[k] = strides[k][0];
      return try_to_pad_rows<T, kGradient>(
          {panel, {axes.data(), K}, source_strides, mode, &constant});
    }
    return false;
  }

  /// The `Node` that derives from this, in `double`.
  template <template <class, int> class Node, class AnyWidening>
  auto in_double_as(const AnyWidening& widening) const {
    auto wide = widening.template child<Place<K>>(child);
    return Node<decltype(wide), K>{{{}, wide, axes, widening.rescaled(strides, K), mode}};
  }
};

template <class Child, int K>
struct Pad : Padding<Child, K> {
  using T = typename Child::Value;
  using Results = Tuple<MovedElement<Child>>;

  T value{};
  double exact_value = 0;

  static constexpr bool always_fills = true;

  bool same_as(const Pad& other) const {
    return same_members(*this, other, &Pad::child, &Pad::axes, &Pad::strides, &Pad::mode,
                        &Pad::value);
  }

  /// The planner gives a pad only tasks that it cuts alike.
  void fill(const CpuPanel& panel) const {
    if (this->template fill_rows<false>(panel, value)) return;
    const int axis = this->mode == PadMode::constant ? -1 : axis_of_whole_rows(panel);
    if (axis < 0) return fill_pieces(panel);
    const PaddedAxis& across = this->axes[axis];
    PanelWalk walks[1 + Pad::slots];
    CpuPanel inside =
        panel.part(walks, {0, panel.rows},
                   {across.widths.before, across.widths.before + across.extent}, 1 + Pad::slots);
    inside.tasks = panel.tasks;
    fill_pieces(inside);
    copy_borders(across, this->mode, inside, copy_panel<kSizeOf<MovedElement<Child>>>);
  }

  /// The axis that each row crosses from border to border, and that alone; or -1.
  int axis_of_whole_rows(const CpuPanel& panel) const {
    int found = -1;
    for (int k = 0; k < K; ++k) {
      const PanelWalk& position = panel.walks[1 + k];
      const PaddedAxis& axis = this->axes[k];
      if (position.lane_step == 0) continue;
      if (found >= 0 || position.lane_step != 1 || position.row_step != 0 ||
          position.offset != -axis.widths.before || axis.extent == 0 ||
          panel.lanes != axis.widths.before + axis.extent + axis.widths.after) {
        return -1;
      }
      found = k;
    }
    return found;
  }

  void fill_pieces(const CpuPanel& panel) const {
    using Element = MovedElement<Child>;
    const Filler<Child, Element> filler(this->child);
    for_each_piece_of<Element>(*this, panel, [&](CpuPanel piece) {
      const bool shows_constant =
          bits_as<PadPiece>(LaneWalk{piece.walks[1].offset, 0}).shows_constant != 0;
      for (index_t task = 0; task < panel.tasks; ++task) {
        if (shows_constant) {
          fill_with_value(static_cast<Element>(value), piece.walks[0], piece.rows, piece.lanes);
        } else {
          filler(piece, 1 + K, {0, piece.rows}, {0, piece.lanes});
        }
        for (int k = 0; k <= Pad::slots; ++k) piece.walks[k].offset += piece.walks[k].task_step;
      }
    });
  }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    auto wide = this->template in_double_as<detail::Pad>(widening);
    wide.value = exact_value;
    return wide;
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    visitor(*this, Start{});
  }

  /// Shortens a panel to lanes whose sources are evenly spaced, and points the child at them.
  template <int kSlot, class AnyPanel>
  GNOMON_DETAIL_INLINE void prepare_lanes(Constant<kSlot> /*slot*/, AnyPanel& panel) const {
    if constexpr (AnyPanel::on_cpu) {
      for (int k = 0; k < K; ++k) {
        const LaneWalk position = panel.walks[kSlot + k];
        if (position.step == 0) continue;
        const auto run = this->axes[k].run_from(position.offset, position.step, this->mode);
        panel.lanes = lesser(panel.lanes, run.length);
        panel.dense &= run.source < 0 || run.source_step == position.step;
        for (int slot = 0; slot < Child::slots; ++slot) {
          LaneWalk& walk = panel.walks[kSlot + K + slot];
          walk.offset += (run.source - position.offset) * this->strides[k][slot];
          walk.step += (run.source_step - position.step) * this->strides[k][slot];
        }
      }
    }
  }

  /// Shortens a panel to rows whose sources are evenly spaced, and points the child at them.
  template <int kSlot, class AnyPanel>
  GNOMON_DETAIL_INLINE void prepare_rows(Constant<kSlot> /*slot*/, AnyPanel& panel) const {
    bool shows_constant = false;
    unrolled<0, K>([&](auto k) GNOMON_DETAIL_LAMBDA {
      const index_t position = panel.walks[kSlot + k.value].offset;
      const index_t step = panel.row_steps[kSlot + k.value];
      if (AnyPanel::on_cpu && panel.walks[kSlot + k.value].step != 0) {
        // `prepare_lanes` has seen to the rest for this axis.
        shows_constant |= this->mode == PadMode::constant && !this->axes[k.value].holds(position);
        return;
      }
      const PaddedAxis::Run run = this->axes[k.value].run_from(position, step, this->mode);
      if (run.length < panel.rows) panel.rows = static_cast<typename AnyPanel::Index>(run.length);
      shows_constant |= run.source < 0;
      unrolled<0, Child::slots>([&](auto slot) GNOMON_DETAIL_LAMBDA {
        panel.walks[kSlot + K + slot.value].offset +=
            (run.source - position) * this->strides[k.value][slot.value];
        panel.row_steps[kSlot + K + slot.value] +=
            (run.source_step - step) * this->strides[k.value][slot.value];
        // The lanes of a GPU's pack are rows.
        if constexpr (!AnyPanel::on_cpu) {
          panel.walks[kSlot + K + slot.value].step = panel.row_steps[kSlot + K + slot.value];
        }
      });
    });
    leave_in_slot(panel, kSlot, PadPiece{shows_constant});
  }

  template <class At>
    requires(At::mode == Mode::prepared)
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& at) const {
    if (__builtin_expect(bits_as<PadPiece>(at.walks[0]).shows_constant != 0, 0)) return value;
    return this->child.load(at.after(K).template in_mode<Mode::plain>());
  }

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& at) const {
    Probe<Child, At> probe(at.after(K));
    LaneRange inside{at.begin, at.end};
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < K; ++k) {
      const LaneWalk position = at.located(k);
      if (position.step != 0) {
        inside = lanes_within(at, position, 0, this->axes[k].extent);
      } else if (__builtin_expect(!this->axes[k].holds(position.offset), 0)) {
        if (this->mode == PadMode::constant) return value;
        probe = moved_inside(probe, k, position.offset);
      }
    }
    PackOf<At, T> result = value;
    if (inside.begin < inside.end) {
      result = choose(At::Unit::between(inside.begin, inside.end),
                      probe.load(this->child, inside.begin, inside.end), result);
    }
    if (this->mode == PadMode::constant) return result;
    GNOMON_DETAIL_NO_UNROLL
    for (int lane = at.begin;; ++lane) {
      if (lane == inside.begin) lane = inside.end;
      if (lane >= at.end) return result;
      auto border = probe.fixed_at(lane);
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < K; ++k) {
        if (at.walks[k].step != 0) border = moved_inside(border, k, at.located(k).at(lane));
      }
      result = choose(At::Unit::iota() == lane, border.load(this->child, lane, lane + 1), result);
    }
  }

  template <class AnyProbe>
  GNOMON_DETAIL_INLINE AnyProbe moved_inside(const AnyProbe& probe, int k, index_t position) const {
    return probe.moved(this->strides[k], this->axes[k].source_of(position, this->mode) - position);
  }
};

/// Each element gathers the gradients of its copies, so there are no atomics.
template <class Child, int K>
struct PadGradient : Padding<Child, K> {
  using T = typename Child::Value;

  static constexpr int cost = Padding<Child, K>::cost + 16;

  using AllCopies = Array<CopiesInPiece, K>;

  bool fill(const CpuPanel& panel) const { return this->template fill_rows<true>(panel, T{}); }

  template <class AnyWidening>
  auto in_double(const AnyWidening& widening) const {
    return this->template in_double_as<detail::PadGradient>(widening);
  }

  template <class Start, class Visitor>
  GNOMON_DETAIL_INLINE void visit(const Visitor& visitor) const {
    visitor(*this, Start{});
  }

  /// Shortens a panel to lanes whose copies lie alike.
  template <int kSlot, class AnyPanel>
  GNOMON_DETAIL_INLINE void prepare_lanes(Constant<kSlot> /*slot*/, AnyPanel& panel) const {
    if constexpr (AnyPanel::on_cpu) {
      unrolled<0, K>([&](auto k) GNOMON_DETAIL_LAMBDA {
        const LaneWalk element = panel.walks[kSlot + k.value];
        panel.lanes = lesser(
            panel.lanes, this->axes[k.value].run_of_like(element.offset, element.step, this->mode));
      });
    }
  }

  /// Likewise for rows. Points the child at the first copy, and leaves `AllCopies` in the K slots.
  template <int kSlot, class AnyPanel>
  GNOMON_DETAIL_INLINE void prepare_rows(Constant<kSlot> /*slot*/, AnyPanel& panel) const {
    unrolled<0, K>([&](auto k) GNOMON_DETAIL_LAMBDA {
      const PaddedAxis& axis = this->axes[k.value];
      const index_t element = panel.walks[kSlot + k.value].offset;
      const index_t rows = axis.run_of_like(element, panel.row_steps[kSlot + k.value], this->mode);
      if (rows < panel.rows) panel.rows = static_cast<typename AnyPanel::Index>(rows);
      const PaddedAxis::Copies copies = axis.copies_of(element, this->mode);
      leave_in_slot(panel, kSlot + k.value, CopiesInPiece{copies.count, copies.gap});
      if constexpr (AnyPanel::on_cpu) panel.dense &= copies.count == 1;
      unrolled<0, Child::slots>([&](auto slot) GNOMON_DETAIL_LAMBDA {
        panel.walks[kSlot + K + slot.value].offset +=
            (copies.first - element) * this->strides[k.value][slot.value];
      });
    });
  }

  template <class At>
    requires(At::mode == Mode::prepared)
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& at) const {
    PackOf<At, T> total = this->child.load(at.after(K).template in_mode<Mode::plain>());
    if constexpr (At::on_cpu && At::dense) return total;
    AllCopies copies;
    index_t counts = 0;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < K; ++k) {
      copies[k] = bits_as<CopiesInPiece>(at.walks[k]);
      counts |= copies[k].count;
    }
    if (counts == 1) return total;
    // Most of a border is shown twice along the last axis.
    index_t others = 1;
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k + 1 < K; ++k) others |= copies[k].count;
    if (others == 1 && copies[K - 1].count == 2) {
      const auto second =
          Probe<Child, At>(at.after(K)).moved(this->strides[K - 1], copies[K - 1].gap);
      return total + second.load(this->child, at.begin, at.end);
    }
    add_copies<0>(total, copies, Probe<Child, At>(at.after(K)), {at.begin, at.end}, true);
    return total;
  }

  template <class At>
  GNOMON_DETAIL_INLINE PackOf<At, T> load(const At& at) const {
    LaneRange plain{at.begin, at.end};
    GNOMON_DETAIL_UNROLL_SLOTS
    for (int k = 0; k < K; ++k) {
      const Bounds once = this->axes[k].shown_once(this->mode);
      if (at.walks[k].step != 0) plain = lanes_within(at, at.located(k), once.begin, once.end);
    }
    return by_runs<T>(at, [&](int begin, int& end) GNOMON_DETAIL_LAMBDA {
      end = begin == plain.begin && plain.begin < plain.end ? plain.end : begin + 1;
      Probe<Child, At> probe(at.after(K));
      AllCopies copies;
      GNOMON_DETAIL_UNROLL_SLOTS
      for (int k = 0; k < K; ++k) {
        const index_t element = at.located(k).at(begin);
        const PaddedAxis::Copies own = this->axes[k].copies_of(element, this->mode);
        copies[k] = {own.count, own.gap};
        probe = probe.moved(this->strides[k], own.first - element);
      }
      PackOf<At, T> total = 0;
      add_copies<0>(total, copies, probe, {begin, end}, false);
      return total;
    });
  }

  template <int kAxis, class P, class AnyProbe>
  GNOMON_DETAIL_INLINE void add_copies(P& total, const AllCopies& copies, AnyProbe probe,
                                       LaneRange run, bool has_first) const {
    if constexpr (kAxis == K) {
      if (!has_first) total = total + probe.load(this->child, run.begin, run.end);
    } else {
      index_t gap = copies[kAxis].gap;
      GNOMON_DETAIL_NO_UNROLL
      for (index_t copy = 0;;) {
        add_copies<kAxis + 1>(total, copies, probe, run, has_first && copy == 0);
        if (++copy == copies[kAxis].count) return;
        probe = probe.moved(this->strides[kAxis], gap);
        gap = this->axes[kAxis].gap_after(gap, this->mode);
      }
    }
  }
};

/// `grows` is 1 for the forward node, whose child is the source, and -1 for the gradient.
template <class Node, class T, class E, int K>
auto padding_of(E child, const Widths (&widths)[K], PadMode mode, int grows, const Call& call) {
  constexpr int kRank = E::rank;
  static_assert(K <= kRank, "gnomon: wrong rank: more pad widths than axes");
  if (mode < PadMode::constant || mode > PadMode::wrap) {
    call.fail("there is no mode ", static_cast<int>(mode));
  }
  Node node{{{}, child.node, {}, {}, mode}};
  Shape<kRank> shape = child.extents;
  for (int k = 0; k < K; ++k) {
    const int axis = kRank - K + k;
    const auto [before, after] = widths[k];
    if (lesser(before, after) < 0 || greater(before, after) > kMaxElements) {
      call.fail("widths {", before, ", ", after, "} of axis ", axis,
                " must be at least 0, and countable");
    }
    shape[axis] += grows * (before + after);
    const index_t extent = lesser(shape[axis], child.extents[axis]);
    if (extent < 0) {
      call.fail("dy ", child.extents, " is shorter on axis ", axis, " than the widths {", before,
                ", ", after, "}");
    }
    if (extent == 0 && before + after > 0 && mode != PadMode::constant) {
      call.fail("only PadMode::constant can widen the empty axis ", axis, " of ",
                grows > 0 ? child.extents : shape);
    }
    // An empty axis has no period.
    if (extent == 0) node.mode = PadMode::constant;
    node.axes[k] = {extent, widths[k]};
    node.strides[k] = strides_along(child, axis);
  }
  check_extents(shape, call);
  Builder<DeviceOf<E>, kRank, T, Node> builder(node, shape);
  for (int k = 0; k < K; ++k) {
    builder.add_coordinate(kRank - K + k, grows > 0 ? -widths[k].before : 0);
    advance_origin(child, kRank - K + k, -grows * widths[k].before);
  }
  return builder.add_child(child, trailing_axes<kRank>(kRank), Role::padded).finish();
}

}  // namespace detail

/// `widths` is `{{before, after}, ...}` for the trailing axes, in axis order.
template <Expression E, int K>
[[nodiscard]] auto pad(E&& x, const detail::Widths (&widths)[K], PadOptions options = {},
                       SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"pad", caller};
  const auto source = detail::gatherable(std::forward<E>(x), call);
  using T = detail::ValueOf<E>;
  auto padded = detail::padding_of<detail::Pad<detail::NodeOf<decltype(source)>, K>, T>(
      source, widths, options.mode, 1, call);
  padded.node.value = detail::constant_as<T>(options.value);
  padded.node.exact_value = static_cast<double>(options.value);
  return padded;
}

/// Sums into each element of x every `dy` that showed it. The type is that of `sum`.
template <Expression E, int K>
[[nodiscard]] auto pad_grad(E&& dy, const detail::Widths (&widths)[K], PadOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"pad_grad", caller};
  using T = detail::TotalOf<detail::ValueOf<E>>;
  const auto slopes =
      detail::gatherable(detail::in_lanes<detail::Lane<T>>(std::forward<E>(dy)), call);
  return detail::padding_of<detail::PadGradient<detail::NodeOf<decltype(slopes)>, K>, T>(
      slopes, widths, options.mode, -1, call);
}

template <Expression E, int K>
  requires detail::HasVariables<E>
[[nodiscard]] auto pad(E&& x, const detail::Widths (&widths)[K], PadOptions options = {},
                       SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"pad", caller}, [=](const auto& input) { return pad(input, widths, options, caller); },
      [=](const auto& dy, auto /*y*/, auto /*x*/) {
        return pad_grad(dy, widths, options, caller);
      })(std::forward<E>(x));
}

}  // namespace gnomon
