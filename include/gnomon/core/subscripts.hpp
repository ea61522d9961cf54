#pragma once

#include <gnomon/core/open_arguments.hpp>
#include <gnomon/core/view_rules.hpp>

// NumPy's basic indexing, for the member `at` of tensors and formulas.
namespace gnomon::detail {

/// One of the three parts of a slice, or nothing.
struct SlicePart {
  constexpr SlicePart() = default;
  template <std::integral Integer>
  constexpr SlicePart(Integer given) : value(static_cast<index_t>(given)), is_given(true) {}

  index_t value = 0;
  bool is_given = false;
};

/// `start:stop:step`.
struct Slice {
  SlicePart start{};
  SlicePart stop{};
  SlicePart step{};
  /// It only stands in for an argument that `at` was not given.
  bool is_omitted = false;

  /// Bounds beyond the axis count as its ends.
  GNOMON_DETAIL_BUILDS Selection select(index_t extent, index_t by) const {
    const index_t low = by > 0 ? 0 : -1;
    const auto position = [&](const SlicePart& part, bool is_low) GNOMON_DETAIL_LAMBDA {
      if (!part.is_given) return is_low ? low : low + extent;
      return clamped(part.value < 0 ? part.value + extent : part.value, low, low + extent);
    };
    const index_t first = position(start, by > 0);
    const index_t span = (position(stop, by < 0) - first) * (by > 0 ? 1 : -1);
    if (span <= 0) return {0, 0};
    return {first, by == 1 ? span : (span - 1) / magnitude(by) + 1};
  }
};

inline constexpr Slice kNoSubscript{.is_omitted = true};

struct NewAxis {};
struct Ellipsis {};

template <class S>
inline constexpr bool kIsPosition = std::is_integral_v<S> && !std::is_same_v<S, bool>;

/// Reads subscripts one by one into the view, of rank M, that they ask for.
template <int M, int N>
class SubscriptReader {
 public:
  template <class... S>
  GNOMON_DETAIL_BUILDS SubscriptReader(const Shape<N>& shape, SourceLocation caller,
                                       const S&... subscripts)
      : shape_(shape),
        call_{"at", last_among(caller, subscripts...)},
        skipped_((N - ... - axes_taken_by(subscripts))) {
    if (skipped_ < 0) call_.fail(N - skipped_, " subscripts are too many for shape ", shape);
    (read(subscripts), ...);
    read(Ellipsis{});
  }

  AxisChange<M, N> change;

 private:
  template <class S>
  GNOMON_DETAIL_BUILDS static int axes_taken_by([[maybe_unused]] const S& subscript) {
    if constexpr (std::is_same_v<S, Slice>) return subscript.is_omitted ? 0 : 1;
    return kIsPosition<S> ? 1 : 0;
  }

  GNOMON_DETAIL_BUILDS void keep(Selection selection, index_t step) {
    if constexpr (M > 0 && N > 0) {
      change.first[from_] = selection.first;
      change.shape[to_] = selection.count;
      change.steps[to_++][from_++] = selection.count > 1 ? step : 1;
    }
  }

  template <class S>
  GNOMON_DETAIL_BUILDS void read([[maybe_unused]] const S& subscript) {
    if constexpr (std::is_same_v<S, NewAxis>) {
      change.shape[to_++] = 1;
    } else if constexpr (N == 0) {
      return;
    } else if constexpr (std::is_same_v<S, Slice>) {
      if (subscript.is_omitted) return;
      const index_t step = subscript.step.is_given ? subscript.step.value : 1;
      if (step == 0 || step < -kMaxElements) call_.fail("a step of ", step, " is not possible");
      keep(subscript.select(shape_[from_], step), step);
    } else if constexpr (std::is_same_v<S, Ellipsis>) {
      for (; skipped_ > 0; --skipped_) keep({0, shape_[from_]}, 1);
    } else if constexpr (kIsPosition<S>) {
      const auto position = static_cast<index_t>(subscript);
      if (position < -shape_[from_] || position >= shape_[from_]) {
        call_.fail(position, " is not in axis ", from_, " of ", shape_);
      }
      change.first[from_] = position < 0 ? position + shape_[from_] : position;
      ++from_;
    }
  }

  const Shape<N>& shape_;
  Call call_;
  /// The axes that no subscript names.
  int skipped_;
  int from_ = 0;
  int to_ = 0;
};

template <int N, class... S>
GNOMON_DETAIL_BUILDS auto subscripted(const Shape<N>& shape, SourceLocation caller,
                                      const S&... subscripts) {
  constexpr int kPositions = (0 + ... + int{kIsPosition<S>});
  static_assert(((kIsPosition<S> || kOneOf<S, Slice, NewAxis, Ellipsis, SourceLocation>) && ...),
                "gnomon: at takes integers, slices, newaxis and ellipsis: for indices use take, "
                "and for a mask masked_select or compress");
  static_assert(kPositions <= N, "gnomon: wrong rank: more subscripts than axes");
  static_assert((0 + ... + int{std::is_same_v<S, Ellipsis>}) <= 1,
                "gnomon: at takes one ellipsis at most");
  constexpr int kRank = greater(N - kPositions, 0) + (0 + ... + int{std::is_same_v<S, NewAxis>});
  return SubscriptReader<kRank, N>(shape, caller, subscripts...).change;
}

}  // namespace gnomon::detail
