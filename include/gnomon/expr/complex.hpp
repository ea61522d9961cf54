#pragma once

#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/gather.hpp>
#include <gnomon/runtime/thread_room.hpp>

// Complex numbers as (re, im) pairs, interleaved along the last axis.
namespace gnomon {
namespace detail {

template <class P>
struct ComplexPacks {
  P re;
  P im;
};

struct ComplexProduct {
  static constexpr int cost = 4;

  template <class P>
  GNOMON_DETAIL_INLINE static P part(const typename P::Mask& is_real, const ComplexPacks<P>& a,
                                     const ComplexPacks<P>& b) {
    return a.re * choose(is_real, b.re, b.im) + a.im * choose(is_real, -b.im, b.re);
  }
};

/// Smith's method, in which no square of the divisor can overflow or vanish.
struct ComplexQuotient {
  static constexpr int cost = 20;

  template <class P>
  GNOMON_DETAIL_INLINE static P part(const typename P::Mask& is_real, const ComplexPacks<P>& a,
                                     const ComplexPacks<P>& b) {
    const auto mostly_real = fabs(b.re) >= fabs(b.im);
    const P large = choose(mostly_real, b.re, b.im);
    const P small = choose(mostly_real, b.im, b.re);
    const P ratio = small / large;
    const ComplexPacks<P> conjugate{choose(mostly_real, P(1), ratio),
                                    -choose(mostly_real, ratio, P(1))};
    return ComplexProduct::part(is_real, a, conjugate) / (large + small * ratio);
  }
};

/// A `CpuKernel` for rows of whole numbers that fill a pack. Its walks are the result and the two
/// operands, all adjacent.
template <class Op, class T>
struct ComplexRows {
  template <class Unit>
  GNOMON_DETAIL_INLINE static void run(const void* /*unused*/, const CpuPanel& panel) {
    const auto lanes = Unit::iota();
    const index_t last = panel.lanes - Unit::lanes;
    RowWalks<3> row(panel.walks, 0);
    for (index_t rows = panel.rows; rows > 0; --rows, row.skip_rows(panel.walks, 1)) {
      for (index_t next = 0; next < last + Unit::lanes; next += Unit::lanes) {
        keep_branches();
        const index_t first = lesser(next, last);
        const auto numbers = [&](int operand) GNOMON_DETAIL_LAMBDA {
          const auto parts = Unit::template load_dense<T>(row.walks[operand], first);
          return ComplexPacks<PackOf<Unit, T>>{permute(parts, lanes & -2),
                                               permute(parts, lanes | 1)};
        };
        Unit::template store_dense<T>(row.walks[0], first,
                                      Op::part((lanes & 1) == 0, numbers(1), numbers(2)), false);
      }
    }
  }
};

/// Its slot is the row-major position, which is even at a real part. Each lane finds the other part
/// of its number one step along the last axis.
template <class Op, class A, class B>
struct ComplexNode : NodeOver<typename A::Value, 1, 12 + Op::cost, A, B> {
  using T = typename A::Value;
  static constexpr bool splits_tall_packs = true;

  A a;
  B b;
  StridesOf<A> a_strides;
  StridesOf<B> b_strides;

  /// Hands back a panel that cuts a number in two. Short rows lie end to end in tiles.
  bool fill(const CpuPanel& panel) const {
    constexpr index_t kTile = 2048;
    const PanelWalk& position = panel.walks[1];
    if (position.lane_step != 1 || ((position.offset | position.row_step | panel.lanes) & 1) != 0) {
      return false;
    }
    const ThreadRoom<ComplexProduct> room(3 * kTile * kSizeOf<T>);
    const index_t pack = register_bytes() / kSizeOf<T>;
    const index_t width = lesser(panel.lanes, kTile);
    for (index_t row = 0; row < panel.rows; row += kTile / width) {
      for (index_t lane = 0; lane < panel.lanes; lane += width) {
        PanelWalk walks[1 + ComplexNode::slots];
        const CpuPanel part = panel.part(walks, {row, row + kTile / width}, {lane, lane + width},
                                         1 + ComplexNode::slots);
        const bool is_flat = part.lanes < pack || walks[0].lane_step != kSizeOf<T>;
        const auto tile = [&](index_t which) -> PanelWalk {
          return {address_of(room.data()) + which * kTile * kSizeOf<T>, kSizeOf<T>,
                  part.lanes * kSizeOf<T>, 0};
        };
        PanelWalk own[] = {is_flat ? tile(0) : walks[0], operand(a, part, 2, tile(1), is_flat),
                           operand(b, part, 2 + A::slots, tile(2), is_flat)};
        vectorised<CpuKernel, ComplexRows<Op, T>, kSizeOf<T>>()(
            nullptr, {own, is_flat ? 1 : part.rows,
                      is_flat ? greater(part.rows * part.lanes, pack) : part.lanes});
        if (is_flat) copy_panel<kSizeOf<T>>(own[0], walks[0], part.rows, part.lanes);
      }
    }
    return true;
  }

  /// A tensor as it lies, or else the values in the tile. The child's walks begin at `first`.
  template <class Child>
  static PanelWalk operand(const Child& child, const CpuPanel& part, int first,
                           const PanelWalk& tile, bool needs_tile) {
    if constexpr (std::is_same_v<Child, Leaf<T>>) {
      if (!needs_tile && part.walks[first].lane_step == kSizeOf<T>) return part.walks[first];
    }
    PanelWalk own[1 + Child::slots] = {tile};
    for (int slot = 0; slot < Child::slots; ++slot) own[1 + slot] = part.walks[first + slot];
    Filler<Child, T>{child}({own, part.rows, part.lanes, part.faults});
    return tile;
  }

  /// For a GPU's pack that has both parts of each of its numbers.
  template <class Child, class At>
  GNOMON_DETAIL_INLINE static auto whole_numbers(const Child& child, const At& at) {
    const PackOf<At, T> parts = Probe<Child, At>(at).load(child, 0, At::Unit::lanes);
    ComplexPacks<PackOf<At, T>> numbers;
    GNOMON_DETAIL_UNROLL
    for (int k = 0; k < At::Unit::lanes; ++k) {
      numbers.re.set(k, parts[k & -2]);
      numbers.im.set(k, parts[k | 1]);
    }
    return numbers;
  }

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    const LaneWalk position = at.located(0);
    const auto is_real = ((At::Unit::iota() * static_cast<std::int32_t>(position.step & 1) +
                           static_cast<std::int32_t>(position.offset & 1)) &
                          1) == 0;
    if constexpr (At::dense && !At::on_cpu && At::Unit::lanes > 1) {
      if (position.step == 1 && (position.offset & 1) == 0) {
        return Op::part((At::Unit::iota() & 1) == 0, whole_numbers(a, at.after(1)),
                        whole_numbers(b, at.after(1 + A::slots)));
      }
    }
    // From the first lane with such a part to the last, so that no neighbour lies past the tensor.
    const auto lanes_with = [&](index_t part) GNOMON_DETAIL_LAMBDA -> LaneRange {
      const bool first = (position.at(at.begin) & 1) == part;
      const bool last = (position.at(at.end - 1) & 1) == part;
      if ((position.step & 1) == 0) return {at.begin, first ? at.end : at.begin};
      return {at.begin + (first ? 0 : 1), at.end - (last ? 0 : 1)};
    };
    const LaneRange reals = lanes_with(0);
    const LaneRange imaginaries = lanes_with(1);
    const auto numbers = [&](const auto& node, const auto& strides, int slot) GNOMON_DETAIL_LAMBDA {
      const Probe<std::remove_cvref_t<decltype(node)>, At> probe(at.after(slot));
      const auto shifted = [&](index_t steps, LaneRange lanes) GNOMON_DETAIL_LAMBDA {
        if (lanes.begin >= lanes.end) return PackOf<At, T>(T{});
        return probe.moved(strides, steps).load(node, lanes.begin, lanes.end);
      };
      const PackOf<At, T> own = probe.load(node, at.begin, at.end);
      return ComplexPacks<PackOf<At, T>>{choose(is_real, own, shifted(-1, imaginaries)),
                                         choose(is_real, shifted(1, reals), own)};
    };
    return Op::part(is_real, numbers(a, a_strides, 1), numbers(b, b_strides, 1 + A::slots));
  }
};

template <class Op, class A, class B>
auto complex_of(A&& a, B&& b, const Call& call) {
  static_assert(kRankOf<A> > 0 && kRankOf<B> > 0,
                "gnomon: wrong rank: complex numbers need an axis for their parts");
  constexpr int kRank = largest(kRankOf<A>, kRankOf<B>);
  using T = AsFloating<ResultOf<A, B>>;
  const auto first = gatherable(in_lanes<Lane<T>>(std::forward<A>(a)), call);
  const auto second = gatherable(in_lanes<Lane<T>>(std::forward<B>(b)), call);
  Shape<kRank> shape;
  for (int axis = 0; axis < kRank; ++axis) shape[axis] = 1;
  if (!broadcast_into(shape, first.extents) || !broadcast_into(shape, second.extents) ||
      first.extents[-1] != second.extents[-1] || shape[-1] % 2 != 0) {
    call.fail("shapes ", first.extents, " and ", second.extents,
              " must broadcast, and end in the same even extent");
  }
  check_extents(shape, call);
  using Node = ComplexNode<Op, NodeOf<decltype(first)>, NodeOf<decltype(second)>>;
  const Node node{{},
                  first.node,
                  second.node,
                  strides_along(first, first.rank - 1),
                  strides_along(second, second.rank - 1)};
  return Builder<CommonDevice<A, B>, kRank, T, Node>(node, shape)
      .add({}, row_major_strides(shape))
      .add_child(first, trailing_axes<kRank>(first.rank), Role::indirect)
      .add_child(second, trailing_axes<kRank>(second.rank), Role::indirect)
      .finish();
}

template <class E>
auto conjugated_pairs(const E& numbers) {
  return where(arange(numbers.shape()[-1]) % 2 == 0, numbers, -numbers);
}

}  // namespace detail

/// The last axes hold (re, im) pairs and are of one extent. The others broadcast.
template <Expression A, Expression B>
[[nodiscard]] auto complex_multiply(A&& a, B&& b,
                                    SourceLocation caller = SourceLocation::current()) {
  return detail::complex_of<detail::ComplexProduct>(std::forward<A>(a), std::forward<B>(b),
                                                    {"complex_multiply", caller});
}

/// As for `complex_multiply`. A divisor of 0 gives NaN.
template <Expression A, Expression B>
[[nodiscard]] auto complex_divide(A&& a, B&& b, SourceLocation caller = SourceLocation::current()) {
  return detail::complex_of<detail::ComplexQuotient>(std::forward<A>(a), std::forward<B>(b),
                                                     {"complex_divide", caller});
}

template <Expression A, Expression B>
  requires(detail::HasVariables<A> || detail::HasVariables<B>)
[[nodiscard]] auto complex_multiply(A&& a, B&& b,
                                    SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"complex_multiply", caller},
      [=](const auto& first, const auto& second) {
        return complex_multiply(first, second, caller);
      },
      [=](const auto& dy, auto /*y*/, auto /*a*/, const Expression auto& second) {
        return complex_multiply(dy, detail::conjugated_pairs(second), caller);
      },
      [=](const auto& dy, auto /*y*/, const Expression auto& first, auto /*b*/) {
        return complex_multiply(dy, detail::conjugated_pairs(first), caller);
      })(std::forward<A>(a), std::forward<B>(b));
}

template <Expression A, Expression B>
  requires(detail::HasVariables<A> || detail::HasVariables<B>)
[[nodiscard]] auto complex_divide(A&& a, B&& b, SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"complex_divide", caller},
      [=](const auto& first, const auto& second) { return complex_divide(first, second, caller); },
      [=](const auto& dy, auto /*y*/, auto /*a*/, const Expression auto& second) {
        return complex_divide(dy, detail::conjugated_pairs(second), caller);
      },
      [=](const auto& dy, const Expression auto& y, auto /*a*/, const Expression auto& second) {
        return -complex_multiply(dy, detail::conjugated_pairs(complex_divide(y, second, caller)),
                                 caller);
      })(std::forward<A>(a), std::forward<B>(b));
}

}  // namespace gnomon
