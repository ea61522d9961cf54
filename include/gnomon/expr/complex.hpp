#pragma once

#include <gnomon/expr/gather.hpp>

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

/// Its slot is the row-major position, which is even at a real part. Each lane finds the other part
/// of its number one step along the last axis.
template <class Op, class A, class B>
struct ComplexNode : NodeOver<typename A::Value, 1, 12 + Op::cost, A, B> {
  using T = typename A::Value;

  A a;
  B b;
  StridesOf<A> a_strides;
  StridesOf<B> b_strides;

  template <class At>
  GNOMON_DETAIL_INLINE auto load(const At& at) const {
    const LaneWalk position = at.located(0);
    const auto is_real = ((At::Unit::iota() * static_cast<std::int32_t>(position.step & 1) +
                           static_cast<std::int32_t>(position.offset & 1)) &
                          1) == 0;
    if constexpr (At::on_cpu && At::Unit::lanes > 1) {
      if (position.step == 1 && ((position.offset | at.begin | at.end) & 1) == 0) {
        // The pack holds whole numbers, whose other parts are in its own lanes.
        const auto lanes = At::Unit::iota();
        const auto own_a = Probe<A, At>(at.after(1)).load(a, at.begin, at.end);
        const auto own_b = Probe<B, At>(at.after(1 + A::slots)).load(b, at.begin, at.end);
        using Numbers = ComplexPacks<PackOf<At, T>>;
        return Op::part((lanes & 1) == 0,
                        Numbers{permute(own_a, lanes & -2), permute(own_a, lanes | 1)},
                        Numbers{permute(own_b, lanes & -2), permute(own_b, lanes | 1)});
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

}  // namespace gnomon
