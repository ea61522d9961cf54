#pragma once

#include <gnomon/indexing/scatter.hpp>
#include <gnomon/indexing/take/take.hpp>

namespace gnomon {

/// `y[..., h[i]] += s[i] * x[..., i]`, from 0s. `h` and `s` are (D), and `h` is in [0, out_dim).
template <Expression E, Expression Hashes, Expression Signs>
[[nodiscard]] auto count_sketch(E&& x, Hashes&& h, Signs&& s, index_t out_dim,
                                SourceLocation caller = SourceLocation::current()) {
  static_assert(
      detail::kRankOf<E> > 0 && detail::kRankOf<Hashes> == 1 && detail::kRankOf<Signs> == 1,
      "gnomon: wrong rank: count_sketch needs x with an axis, and h and s with one");
  const detail::Call call{"count_sketch", caller};
  const auto values = detail::checked_expr(std::forward<E>(x), call);
  const auto hashes = detail::checked_expr(std::forward<Hashes>(h), call);
  const auto signs = detail::checked_expr(std::forward<Signs>(s), call);
  if (hashes.extents[0] != values.extents[-1] || signs.extents[0] != values.extents[-1]) {
    call.fail("h ", hashes.extents, " and s ", signs.extents,
              " must have one entry for each position on the last axis of ", values.extents);
  }
  auto shape = values.extents;
  shape[-1] = out_dim;
  detail::check_extents(shape, call);
  return detail::scattered_sums(shape, detail::indexed_slices(shape, hashes, {.axis = -1}, call),
                                detail::floating_expr(values * signs, call));
}

/// `s[i] * dy[..., h[i]]`.
template <Expression Dy, Expression Hashes, Expression Signs>
[[nodiscard]] auto count_sketch_grad(Dy&& dy, Hashes&& h, Signs&& s,
                                     SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"count_sketch_grad", caller};
  const auto slopes = detail::gatherable(std::forward<Dy>(dy), call);
  const auto hashes = detail::checked_expr(std::forward<Hashes>(h), call);
  const auto signs = detail::checked_expr(std::forward<Signs>(s), call);
  static_assert(detail::kRankOf<Hashes> == 1, "gnomon: wrong rank: h must have one axis");
  detail::check_same_shape("s", signs.extents, "h", hashes.extents, call);
  const auto index_map = detail::indexed_slices(slopes.extents, hashes, {.axis = -1}, call);
  return detail::floating_expr(detail::gathered(slopes, index_map) * signs, call);
}

template <Expression E, Expression Hashes, Expression Signs>
  requires(detail::HasVariables<E> || detail::HasVariables<Signs>)
[[nodiscard]] auto count_sketch(E&& x, Hashes&& h, Signs&& s, index_t out_dim,
                                SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"count_sketch", caller},
      [=](const auto& input, const auto& signs, const auto& hashes) {
        return count_sketch(input, hashes, signs, out_dim, caller);
      },
      [=](const auto& dy, auto /*y*/, auto /*x*/, const Expression auto& signs,
          const Expression auto& hashes) { return count_sketch_grad(dy, hashes, signs, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto& input, auto /*s*/,
          const Expression auto& hashes) {
        return input * take(dy, hashes, {.axis = -1}, caller);
      })(std::forward<E>(x), std::forward<Signs>(s), std::forward<Hashes>(h));
}

}  // namespace gnomon
