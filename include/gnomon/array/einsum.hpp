#pragma once

#include <gnomon/array/arguments.hpp>
#include <gnomon/array/contraction.hpp>
#include <gnomon/array/einsum_equation.hpp>

namespace gnomon {
namespace detail {

/// The extent of each label. As in NumPy, an operand's extent of 1 stretches.
class LabelExtents {
 public:
  template <int N>
  void add(const Labels& labels, const Shape<N>& shape, const Call& call) {
    for (int axis = 0; axis < N; ++axis) {
      const char name[] = {labels.names[axis], 0};
      const char* const shown = name[0] > kMaxRank ? name : "...";
      for (int earlier = 0; earlier < axis; ++earlier) {
        if (labels.names[earlier] == name[0] && shape[earlier] != shape[axis]) {
          call.fail("the axes labelled ", shown, " of ", shape, " must have one extent");
        }
      }
      index_t& beyond_one = beyond_one_[static_cast<unsigned char>(name[0])];
      if (beyond_one == 0) beyond_one = shape[axis] - 1;
      if (shape[axis] != 1 && shape[axis] != beyond_one + 1) {
        call.fail("axis ", axis, " of ", shape, " is labelled ", shown, ", whose extent is ",
                  beyond_one + 1);
      }
    }
  }

  template <Labels kLabels, class E>
  auto stretched(const E& formula, const Call& call) const {
    constexpr Labels kOwn = kLabels;
    Shape<E::rank> shape;
    for (int axis = 0; axis < E::rank; ++axis)
      shape[axis] = 1 + beyond_one_[static_cast<unsigned char>(kOwn.names[axis])];
    return labelled<kLabels>(broadcast_to(formula, shape, call.caller));
  }

 private:
  index_t beyond_one_['z' + 1] = {};
};

/// Two terms to contract, and the labels of theirs that the other terms and the output need.
struct NextPair {
  int first = 0;
  int second = 1;
  Labels needed;
};

/// Extents are not known at compile time, so it takes the first pair whose result has the fewest
/// axes.
template <int kTerms>
constexpr NextPair next_pair(const Labels (&terms)[kTerms], const Labels& output) {
  NextPair best{0, 1, Labels::numbered(0, Labels::kMost)};
  for (int second = 1; second < kTerms; ++second) {
    for (int first = 0; first < second; ++first) {
      const Labels both = terms[first].then(terms[second]);
      Labels needed = both.within(output);
      for (int other = 0; other < kTerms; ++other) {
        if (other != first && other != second) needed = needed.then(both.within(terms[other]));
      }
      if (needed.count < best.needed.count) best = {first, second, needed};
    }
  }
  return best;
}

template <Labels kOutput, class Term>
auto product_of(const Call& call, const Term& term) {
  return arranged<kOutput>(only_needed<kOutput>(term, call));
}

template <Labels kOutput, class... Term>
  requires(sizeof...(Term) > 1)
auto product_of(const Call& call, const Term&... each);

/// The product takes the place of the pair's first term.
template <Labels kOutput, int kFirst, int kSecond, class Terms, class Product, int... Ix>
auto product_with(const Call& call, const Terms& terms, const Product& product,
                  std::integer_sequence<int, Ix...> /*remaining*/) {
  const auto all = std::tuple_cat(terms, std::tie(product));
  constexpr int kLast = sizeof...(Ix) + 1;
  return product_of<kOutput>(
      call, std::get<(Ix == kFirst ? kLast : (Ix < kSecond ? Ix : Ix + 1))>(all)...);
}

template <Labels kOutput, class... Term>
  requires(sizeof...(Term) > 1)
auto product_of(const Call& call, const Term&... each) {
  constexpr NextPair kPair = next_pair({Term::labels...}, kOutput);
  const auto terms = std::tie(each...);
  const auto product =
      contracted<kPair.needed>(std::get<kPair.first>(terms), std::get<kPair.second>(terms), call);
  return product_with<kOutput, kPair.first, kPair.second>(call, terms, product,
                                                          Indices<sizeof...(Term) - 1>{});
}

template <EquationText kText, class... E, int... Ix>
auto einsum_of(const std::tuple<E...>& operands, std::integer_sequence<int, Ix...> /*each*/,
               const Call& call) {
  constexpr Equation<sizeof...(E)> kEquation(kText.letters, {E::rank...});
  using enum EquationFault;
  static_assert(kEquation.fault != character,
                "gnomon: einsum takes letters, commas, one -> and an ellipsis in each operand");
  static_assert(kEquation.fault != operand_count,
                "gnomon: einsum needs one list of labels for each operand");
  static_assert(kEquation.fault != rank,
                "gnomon: wrong rank: einsum needs one label for each axis of an operand");
  static_assert(kEquation.fault != repeated_output, "gnomon: einsum's output repeats a label");
  static_assert(kEquation.fault != unknown_output,
                "gnomon: einsum's output has a label that no operand has");
  static_assert(kEquation.fault != missing_ellipsis,
                "gnomon: einsum's output needs the ellipsis that an operand has");
  if constexpr (kEquation.fault != none) {
    return std::get<0>(operands);
  } else {
    LabelExtents extents;
    (extents.add(kEquation.inputs[Ix], std::get<Ix>(operands).extents, call), ...);
    using T = ResultOf<E...>;
    // A product of two narrow operands must not wrap or round before it meets a wider third.
    using Wide = std::conditional_t<(sizeof...(E) > 2), T, void>;
    const auto widened = [](const auto& operand) {
      if constexpr (std::is_void_v<Wide>) {
        return operand;
      } else {
        return as_product_type<Wide>(operand);
      }
    };
    return as_product_type<T>(product_of<kEquation.output>(
        call, extents.stretched<kEquation.inputs[Ix]>(widened(std::get<Ix>(operands)), call)...));
  }
}

}  // namespace detail

/// NumPy's `einsum`, as in `einsum<"bij,bjk->bik">(a, b)`.
template <detail::EquationText kEquation, Expression A, GNOMON_DETAIL_OPEN_TYPES(detail::Omitted)>
[[nodiscard]] auto einsum(A&& a, GNOMON_DETAIL_OPEN_PARAMETERS(detail::Omitted{}),
                          SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"einsum", detail::last_among(caller, GNOMON_DETAIL_OPEN_NAMES)};
  const auto operands =
      detail::formulas_among(call, std::forward<A>(a), GNOMON_DETAIL_OPEN_ARGUMENTS);
  return detail::einsum_of<kEquation>(
      operands, detail::Indices<std::tuple_size_v<decltype(operands)>>{}, call);
}

}  // namespace gnomon
