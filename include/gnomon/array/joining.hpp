#pragma once

#include <vector>

#include <gnomon/array/arguments.hpp>
#include <gnomon/expr/concat.hpp>
#include <gnomon/expr/views.hpp>

namespace gnomon {

template <class xpu, int N, class T>
class Variable;

namespace detail {

/// Checks a piece against the first, and adds it to the joined shape.
template <bool kStacks, int N>
void add_piece(index_t& joined_extent, const Shape<N>& first, const Shape<N>& piece, int axis,
               const Call& call) {
  if constexpr (kStacks) {
    if (!(first == piece)) call.fail("shapes ", first, " and ", piece, " must be equal");
    ++joined_extent;
  } else {
    check_joinable(first, piece, axis, call);
    joined_extent += piece[axis];
  }
}

/// A piece with the rank of the result.
template <bool kStacks, class E>
auto as_piece(const E& piece, [[maybe_unused]] int axis, [[maybe_unused]] const Call& call) {
  if constexpr (kStacks) {
    return expand_dims(piece, axis, call.caller);
  } else {
    return piece;
  }
}

/// By halves, so that an element is few steps from the top.
template <int kBegin, int kEnd, class Pieces>
auto nested_concat(const Pieces& pieces, [[maybe_unused]] int axis,
                   [[maybe_unused]] const Call& call) {
  if constexpr (kEnd - kBegin == 1) {
    return std::get<kBegin>(pieces);
  } else {
    constexpr int kMiddle = (kBegin + kEnd) / 2;
    return concat(nested_concat<kBegin, kMiddle>(pieces, axis, call),
                  nested_concat<kMiddle, kEnd>(pieces, axis, call), axis, call.caller);
  }
}

template <bool kStacks, class... A>
auto joined_arguments(const char* name, SourceLocation caller, A&&... arguments) {
  const Call call{name, last_among(caller, arguments...)};
  const int given = last_among(0, arguments...);
  const auto join = [&]<class First, class... E>(const First& first, const E&... rest) {
    static_assert(((E::rank == First::rank) && ...),
                  "gnomon: wrong rank: the pieces need one rank");
    const int axis = checked_axis(given, as_piece<kStacks>(first, given, call).extents, call);
    [[maybe_unused]] index_t extent = 0;
    (add_piece<kStacks>(extent, first.extents, rest.extents, axis, call), ...);
    return nested_concat<0, 1 + sizeof...(E)>(
        std::make_tuple(as_piece<kStacks>(first, axis, call),
                        as_piece<kStacks>(rest, axis, call)...),
        axis, call);
  };
  return std::apply(join, formulas_among<int>(call, std::forward<A>(arguments)...));
}

/// Stores each of a run-time number of pieces in its part of the result.
template <class E>
class JoinedPieces : public TensorProducer<HomeOf<E>, E::rank, PackedElement<E>> {
 public:
  JoinedPieces(const Shape<E::rank>& result, std::vector<E> pieces, int axis)
      : JoinedPieces::TensorProducer(result), pieces_(std::move(pieces)), axis_(axis) {}

  /// A formula may need scratch memory, and must not fail with the destination half written.
  bool accepts([[maybe_unused]] const Producer::Target& target) const override {
    if constexpr (E::Node::kind != NodeKind::leaf) {
      return false;
    } else {
      bool is_safe = target.is_plain();
      for (const E& piece : pieces_)
        is_safe &= !this->overwrites(target, piece) && piece.slots[0].operand.producer == nullptr;
      return is_safe;
    }
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    index_t begin = 0;
    for (const E& piece : pieces_) {
      const index_t end = begin + piece.extents[axis_];
      Evaluator<HomeOf<E>>::store(this->view_of(target).slice(axis_, begin, end), piece, call);
      begin = end;
    }
  }

 private:
  std::vector<E> pieces_;
  int axis_;
};

/// An entry of a tape has a fixed number of operands, so the pieces join by halves.
template <class E>
Variable<HomeOf<E>, E::rank, ValueOf<E>> joined_variables(const E* pieces, std::size_t count,
                                                          int axis, const Call& call) {
  if (count == 1) return {*pieces, call.caller};
  const std::size_t half = count / 2;
  return {concat(joined_variables(pieces, half, axis, call),
                 joined_variables(pieces + half, count - half, axis, call), axis, call.caller),
          call.caller};
}

/// The containers of a temporary vector must move into the formula. Those that a span shows stay.
template <class R>
constexpr bool has_temporary_items() {
  using Plain = std::remove_cvref_t<R>;
  if constexpr (!std::is_reference_v<decltype(*std::begin(std::declval<R&>()))>) {
    return true;
  } else if constexpr (std::is_lvalue_reference_v<R> || !Range<const Plain>) {
    return false;
  } else {
    return std::is_const_v<
        std::remove_reference_t<decltype(*std::begin(std::declval<const Plain&>()))>>;
  }
}

template <bool kStacks, class R>
auto joined_range(R&& range, int axis, const Call& call) {
  constexpr bool kMoves = kIsContainer<RangeItem<R>> && has_temporary_items<R>();
  const auto formula_of = [&]<class Item>(Item& item) {
    return checked_expr<true>(static_cast<std::conditional_t<kMoves, Item&&, Item&>>(item), call);
  };
  using Given = decltype(formula_of(std::declval<RangeItem<R>&>()));
  using Piece = decltype(as_piece<kStacks>(std::declval<Given>(), axis, call));
  std::vector<Piece> pieces;
  Shape<Given::rank> first;
  index_t extent = 0;
  for (auto&& item : range) {
    const Given given = formula_of(item);
    pieces.push_back(as_piece<kStacks>(given, axis, call));
    if (pieces.size() == 1) first = given.extents;
    axis = checked_axis(axis, pieces[0].extents, call);
    add_piece<kStacks>(extent, first, given.extents, axis, call);
  }
  if (pieces.empty()) call.fail("there are no pieces to join");
  auto shape = pieces[0].extents;
  shape[axis] = extent;
  check_extents(shape, call);
  if constexpr (HasVariables<Piece>) {
    return joined_variables(pieces.data(), pieces.size(), axis, call);
  } else {
    const StreamRef stream = pieces[0].template first_stream<HomeOf<Piece>>();
    return produced<DeviceOf<Piece>, ValueOf<Piece>>(
        std::make_shared<JoinedPieces<Piece>>(shape, std::move(pieces), axis), stream);
  }
}

template <class R>
concept RangeOfExpressions = Range<R> && Expression<RangeItem<R>>;

}  // namespace detail

/// Of four expressions or more, and then perhaps an axis.
template <Expression A, Expression B, Expression C, Expression D,
          GNOMON_DETAIL_OPEN_TYPES(detail::Omitted)>
[[nodiscard]] auto concat(A&& a, B&& b, C&& c, D&& d,
                          GNOMON_DETAIL_OPEN_PARAMETERS(detail::Omitted{}),
                          SourceLocation caller = SourceLocation::current()) {
  return detail::joined_arguments<false>("concat", caller, std::forward<A>(a), std::forward<B>(b),
                                         std::forward<C>(c), std::forward<D>(d),
                                         GNOMON_DETAIL_OPEN_ARGUMENTS);
}

/// Of a range of expressions, such as a `std::vector`.
template <detail::RangeOfExpressions R>
[[nodiscard]] auto concat(R&& pieces, int axis = 0,
                          SourceLocation caller = SourceLocation::current()) {
  return detail::joined_range<false>(std::forward<R>(pieces), axis, {"concat", caller});
}

/// Joins expressions of one shape along a new axis, which may follow them and defaults to 0.
template <Expression A, GNOMON_DETAIL_OPEN_TYPES(detail::Omitted)>
[[nodiscard]] auto stack(A&& a, GNOMON_DETAIL_OPEN_PARAMETERS(detail::Omitted{}),
                         SourceLocation caller = SourceLocation::current()) {
  return detail::joined_arguments<true>("stack", caller, std::forward<A>(a),
                                        GNOMON_DETAIL_OPEN_ARGUMENTS);
}

template <detail::RangeOfExpressions R>
[[nodiscard]] auto stack(R&& pieces, int axis = 0,
                         SourceLocation caller = SourceLocation::current()) {
  return detail::joined_range<true>(std::forward<R>(pieces), axis, {"stack", caller});
}

}  // namespace gnomon
