// Statistics, searches and products: against NumPy's values, and at length against plain loops.
#include <numeric>
#include <random>

#include <gnomon/einsum.hpp>

#include "array/support.hpp"

namespace arrays {

BOOST_AUTO_TEST_SUITE(array_algorithms)

BOOST_AUTO_TEST_CASE_TEMPLATE(of_statistics, xpu, Devices) {
  NumPyCase expect("statistics");
  const auto m = expect.input<xpu, 2>("m");
  expect("sum", sum(m, 1));
  expect("prod", prod(m, 1));
  expect("mean", mean(m, 1));
  expect("max", max(m, 1));
  expect("min", min(m, 1));
  expect("var", var(m, 1));
  expect("std", stddev(m, 1, keepdims, {.ddof = 1}));
  expect("argmax", argmax(m, 0));
  expect("argmin", argmin(m, 0));
  expect("all", all(m, 0));
  expect("any", any(m, 0));
  expect("count_nonzero", count_nonzero(m, 0));
  expect("cumulative_sum", cumulative_sum(m, {.axis = 0, .include_initial = true}));
  expect("cumulative_prod", cumulative_prod(m, 1));
  expect("cumulative_prod.initial", cumulative_prod(m, {.axis = 0, .include_initial = true}));
  expect("diff", diff<2>(m, {.axis = 0}));
  expect("diff.mask", diff(m > 0));
  expect.check_all_were_used();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_searching, xpu, Devices) {
  NumPyCase expect("searching");
  const auto m = expect.input<xpu, 2>("m");
  const auto order = eval(sort(m.reshape({-1})));
  expect("sort", order);
  expect("argsort", argsort(m.reshape({-1}), 0));
  expect("searchsorted", searchsorted(order, m));
  expect("searchsorted.right", searchsorted(order, m, {.right = true}));
  expect("searchsorted.number", searchsorted(order, 1.0F));
  expect("isin", isin(m, m[0]));
  const auto [rows, columns] = nonzero(m);
  expect("nonzero", rows);
  expect("nonzero.columns", columns);
  expect("masked_select", masked_select(m, m > 0));
  expect("compress", compress(m[0] > -1, m, 1));
  expect("unique_values", unique(m));
  expect("unique_counts", unique_counts(m).counts);
  expect("unique_inverse", unique_inverse(m).inverse_indices);
  const auto everything = unique_all(m);
  expect("unique_values", everything.values);
  expect("unique_counts", everything.counts);
  expect("unique_all", everything.indices);
  expect("histogram", histogram(m, 4, -1, 3).counts);
  expect("histogram.edges", histogram(m.at({}, 3), 3).edges);
  expect("histogram.between", histogram(m, tensor<xpu, float>({0, 0.5, 2})).counts);
  expect.check_all_were_used();

  CHECK_VALUES(compress(arange(4) > 1, m[1], 0), {0, 0.5});
  const auto none = m.at({0, 0});
  BOOST_TEST(nonzero(none)[1].size() == 0);
  BOOST_TEST(masked_select(m, m > kInf).size() == 0);
  BOOST_TEST(unique_all(none).inverse_indices.shape() == Shape(0, 4));
  CHECK_VALUES(searchsorted(order.at({0, 0}), m[0]), {0, 0, 0, 0});
  CHECK_VALUES(isin(m[0], order.at({0, 0})), {0, 0, 0, 0});
  CHECK_VALUES(histogram(none, 2).counts, {0, 0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(long_selections_and_searches_match_plain_loops, xpu, Devices) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Values list(std::is_same_v<xpu, cpu> ? 70001 : 7001);
  for (double& value : list) value = static_cast<double>(random() % 3 * (random() % 90));
  const auto x = vector_of<xpu>(list);
  Values sorted(list.begin(), list.begin() + 333);
  std::sort(sorted.begin(), sorted.end());
  Values positions;
  Values places;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i] != 0) positions.push_back(static_cast<double>(i));
    places.push_back(static_cast<double>(std::lower_bound(sorted.begin(), sorted.end(), list[i]) -
                                         sorted.begin()));
  }
  CHECK_VALUES(nonzero(x)[0], positions);
  CHECK_VALUES(searchsorted(vector_of<xpu>(sorted), x), places);
}

BOOST_AUTO_TEST_CASE(equal_bins_are_decided_by_their_rounded_edges) {
  const SmallThresholds small;
  for (const auto& [low, high] : {std::pair{0.1, 0.7}, {1e6, 1e6 + 1}, {-3e38, 3e38}}) {
    const auto edges = histogram(zeros<cpu>(0), 37, low, high).edges;
    Values list;
    for (const double edge : values(edges)) {
      for (const float toward : {-3.4e38F, static_cast<float>(edge), 3.4e38F})
        list.insert(list.end(), 50, std::nextafter(static_cast<float>(edge), toward));
    }
    Values counts(37);
    for (const double value : list) {
      const auto bin = std::upper_bound(edges.data(), edges.data() + 37, value) - edges.data() - 1;
      if (bin >= 0 && value <= edges.data()[37]) ++counts[static_cast<std::size_t>(bin)];
    }
    CHECK_VALUES(histogram(vector_of<cpu>(list), 37, low, high).counts, counts);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(long_running_products_match_a_plain_loop, xpu, Devices) {
  const SmallThresholds small;
  for (const index_t width : {1, 3, 40}) {
    const Shape shape{6000 / width, width};
    // Powers of two, whose products are exact.
    Values list(static_cast<std::size_t>(shape.size()));
    const double cycle[] = {2, -1, 0.25, 1, 4, 0.5, 1};
    for (std::size_t i = 0; i < list.size(); ++i) list[i] = cycle[i % 7];
    const auto x = tensor_of<xpu>(shape, list);
    const auto step = static_cast<std::size_t>(width);
    for (std::size_t i = step; i < list.size(); ++i) list[i] *= list[i - step];
    CHECK_VALUES(cumulative_prod(x, 0), list);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_products, xpu, Devices) {
  NumPyCase expect("products");
  const auto a = expect.input<xpu, 3>("a");
  const auto b = expect.input<xpu, 3>("b");
  const auto k = eval(cast<std::int16_t>(a * 100));
  expect("matmul", matmul(a, b));
  expect("matmul.integers", matmul(k, k[0].transpose()));
  expect("vecdot", vecdot(a, a[0], -2));
  expect("tensordot", tensordot<1>(a, b[0]));
  expect("tensordot.axes", tensordot(a, b, {2, 1}, {1, 2}));
#define EINSUM(equation, ...) \
  expect.ignoring_signs("einsum." equation, einsum<equation>(__VA_ARGS__))
  EINSUM("bij,bjk->bik", a, b);
  EINSUM("bij,cjk->kcib", a, b);
  EINSUM("...ij,...jk", a, b.at({0, 1}));
  EINSUM("j,bjk", a.at(0, 0), b);
  EINSUM("ij,kl,jk->il", a[0], a[1], b[0]);
  EINSUM("bij,bji->b", a, b);
  EINSUM("bii->i", a.at(ellipsis, {0, 3}));
  EINSUM("Bai", a);
#undef EINSUM
  expect.check_all_were_used();
  // 300 * 300 + 200 * 200 + 100 * 100 is 140,000, which wraps twice.
  const auto shorts = tensor<xpu, std::int16_t>({300, -200, 100});
  CHECK_VALUES(einsum<"i,i">(shorts, shorts), {140000 - 2 * 65536});
  BOOST_CHECK_EXCEPTION((void)einsum<"ij,jk">(a[0], a[0]), ShapeError, mentions("labelled j"));
  BOOST_CHECK_EXCEPTION((void)einsum<"ii">(a[0]), ShapeError, names_this_line());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(einsum_launches_no_more_than_dot_or_a_sum, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{2, 3, 4});
  TensorContainer<xpu, 2> square(Shape{2, 2});
  TensorContainer<xpu, 3> batch(Shape{2, 3, 3});
  TensorContainer<xpu, 1> sums(Shape{2});
  CHECK_ONE_LAUNCH(square = einsum<"aij,bij->ab">(a, a));
  CHECK_ONE_LAUNCH(batch = einsum<"bij,bkj->bik">(a, a));
  CHECK_ONE_LAUNCH(sums = einsum<"bij,bji->b">(a, matrix_transpose(a)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace arrays
