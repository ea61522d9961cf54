// Making, indexing, joining and repeating, against NumPy's values.
#include <list>
#include <span>

#include "array/support.hpp"

namespace arrays {

BOOST_AUTO_TEST_SUITE(array_shapes)

template <int N>
auto extents_of(const Shape<N>& shape) {
  std::vector<index_t> extents(N);
  for (int axis = 0; axis < N; ++axis) extents[static_cast<std::size_t>(axis)] = shape[axis];
  return tensor<cpu>(extents);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_shapes, xpu, Devices) {
  NumPyCase expect("shapes");
  const auto t = expect.input<xpu, 3>("t");
  const auto m = t[0];
  const auto v = t.at(1, 0);
  expect("at.open", t.at({1}, 0));
  expect("at.steps", t.at({.step = -1}, {{}, -1}, {3, 0, -2}));
  expect("at.clamped", t.at({-9, 9}, {5}, {2, 1}));
  expect("at.new_axes", t.at(newaxis, 1, ellipsis, newaxis, -1));
  expect("at.element", t.at(1, -1, std::size_t{2}));
  expect("at.formula", (t + t).at({}, Slice{1}, {.step = -3}));
  expect("permute_dims", permute_dims(t, {2, 0, 1}));
  expect("moveaxis", moveaxis(t, 0, -1));
  expect("moveaxis.two", moveaxis(+t, {0, 1}, {2, 0}));
  expect("swapaxes", swapaxes(t, 0, 2));
  expect("matrix_transpose", matrix_transpose(t));
  expect("diagonal", diagonal(m, 2));
  expect("diagonal.axes", diagonal(+t, -1, 2, 1));
  expect("diagonal.outside", diagonal(m, -7));
  expect("sliding_window_view", sliding_window_view(m, 2, 0));
  expect("flip", flip(t));
  expect("flip.two", flip(t, {0, 2}));
  expect("squeeze", squeeze(t.at({0, 1}, {}, {0, 1}), {0, 2}));
  expect("expand_dims", expand_dims(m, -1));
  expect("reshape", (+t).transpose().reshape({6, -1}));
  expect("broadcast_to", broadcast_to(v, {2, 4}));
  expect("broadcast_arrays", std::get<0>(broadcast_arrays(m.at({}, {0, 1}), v)));
  expect("broadcast_shapes", extents_of(broadcast_shapes(Shape{3, 1}, Shape{4}, Shape{2, 1, 1})));
  const auto [across, down] = meshgrid(v, m.at({}, 0));
  expect("meshgrid", across - down);
  expect("meshgrid.ij", std::get<1>(meshgrid(v, m.at({}, 0), MeshgridOptions{.ij = true})));
  expect("split", split(m, 2, 1)[1]);
  expect("split", split<2>(eval(m), 1)[1]);
  expect("split.positions", split(m, {1, -1}, 1)[1]);
  expect("unstack", unstack(t, -1)[2]);
  expect("concat", concat(m, m.at({}, {0, 1}), m.at({}, {0, 0}), m.at({}, {2}), m, 1));
  expect("concat.range", concat(std::vector{m, m.at({0, 1}), m.at({1})}));
  expect("stack", stack(m, t[1], m, -1));
  expect("stack.range", stack(std::vector{eval(m), eval(t[1]), eval(m)}, 1));
  expect("roll", roll(m, -5, 0));
  expect("roll.two", roll(t, {1, -1}, {2, 1}));
  expect("roll.flat", roll(m, 5));
  expect("tile", tile(v, {2, 3}));
  expect("tile.none", tile(v, {2, 0}));
  expect("repeat", repeat(m, 2, 0));
  expect("repeat.counts", repeat(m, tensor<xpu>({2, 0, 1, 3}), 1));
  expect("tril", tril(t, -1));
  expect("triu", triu(t, 1));
  expect("take", take(m, tensor<xpu, index_t>({3, 0}), 1));
  expect("take_along_axis", take_along_axis(m, tensor<xpu>({{-1}, {0}, {-4}})));
  expect.check_all_were_used();
}

template <class... T>
struct TypeList {
  template <class From>
  static std::vector<bool> casts_from() {
    return {can_cast<From, T>()...};
  }
  static auto casts() { return tensor<cpu>(std::vector{casts_from<T>()...}); }

  template <class Wanted>
  static index_t place_of() {
    const bool found[] = {std::is_same_v<T, Wanted>...};
    return std::find(std::begin(found), std::end(found), true) - found;
  }
};

using std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
    std::int64_t, std::uint64_t;
using NumPyTypes = TypeList<bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                            uint64_t, float16, float, double>;

template <class A, class... B>
std::vector<index_t> results_with() {
  return {NumPyTypes::place_of<result_type<A, B>>()...};
}

template <class... A>
auto result_types() {
  return tensor<cpu>(
      std::vector{results_with<A, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>()...});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_creation, xpu, Devices) {
  NumPyCase expect("creation");
  expect("asarray", asarray<xpu>({{1, 2.5}, {-3, 4}}));
  const auto m = zeros<xpu>({2, 3});
  expect("zeros", m);
  expect("ones", ones<xpu, int16_t>(3));
  expect("full", full<xpu>(Shape{2, 1}, 7));
  expect("zeros_like", zeros_like(m));
  expect("ones_like", ones_like(m));
  expect("full_like", full_like(m, -kInf));
  expect("empty", extents_of(empty<xpu>({2, 0, 3}).shape()));
  expect("empty_like", extents_of(empty_like(m + m).shape()));
  expect("arange", tensor<xpu>(arange(5, -4, -3)));
  expect("eye", eye<xpu>(3, 4, -1));
  expect("linspace", linspace<xpu>(-1, 0.3, 7));
  expect("linspace.open", linspace<xpu>(0, 1, 4, {.endpoint = false}));
  expect("linspace.one", linspace<xpu>(2, 3, 1));
  expect("can_cast", NumPyTypes::casts());
  expect("result_type", result_types<bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t,
                                     int64_t, uint64_t>());
  std::vector<Values> infos;
  for (const auto info : {finfo<float16>(), finfo<float>(), finfo<double>()}) {
    infos.push_back(
        {static_cast<double>(info.bits), info.eps, info.max, info.min, info.smallest_normal});
  }
  expect("finfo", tensor<cpu>(infos));
  expect("iinfo",
         tensor<cpu, index_t>({iinfo<int16_t>().bits, iinfo<int16_t>().max, iinfo<int16_t>().min}));
  expect.check_all_were_used();
}

BOOST_AUTO_TEST_CASE(literals_keep_their_values) {
  static_assert(
      std::is_same_v<decltype(tensor<cpu>({{1}, {2}})), TensorContainer<cpu, 2, int32_t>>);
  static_assert(std::is_same_v<decltype(tensor<cpu>({1.5F})), TensorContainer<cpu, 1>>);
  static_assert(
      std::is_same_v<decltype(tensor<cpu>({{{{1, 2.5}}}})), TensorContainer<cpu, 4, double>>);
  BOOST_TEST(tensor<cpu>(0.1).item() == 0.1);
  BOOST_TEST((tensor<cpu, uint64_t>({0, ~uint64_t{0}})[1] == ~uint64_t{0}));
  const int16_t rows[2][2] = {{1, 2}, {3, 4}};
  CHECK_VALUES(tensor<cpu>(rows), {1, 2, 3, 4});
  CHECK_VALUES((tensor<cpu, float16>(std::list{1, 2})), {1, 2});
  BOOST_TEST(tensor<cpu>(std::vector<Values>{}).shape() == Shape(0, 0));
  const TensorContainer<cpu, 1, double> tenths = full(1, 0.1) + linspace(0, 0.1, 2);
  CHECK_VALUES(tenths, {0.1, 0.2});
  BOOST_CHECK_EXCEPTION((void)tensor<cpu>({{1, 2}, {3}}), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION((void)(tensor<cpu, uint8_t>({300})), Error, mentions("cannot hold 300"));
  BOOST_CHECK_EXCEPTION((void)full<uint8_t>(2, -1), Error, mentions("cannot hold -1"));
  BOOST_CHECK_EXCEPTION((void)(tensor<cpu, int>({1.5})), Error, names_this_line());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(views_of_a_tensor_can_be_written, xpu, Devices) {
  auto m = zeros<xpu>({3, 3});
  diagonal(m) = 1;
  m.at({1}, 0) = 2;
  const auto [first, rest] = split(m, {1}, 1);
  rest[0] = 3;
  CHECK_VALUES(m, {1, 3, 3, 2, 1, 0, 2, 0, 1});
  BOOST_CHECK_EXCEPTION(sliding_window_view(m, 2) = 0, ShapeError, names_this_line());
  // These keep the memory of a temporary.
  const auto kept = diagonal(eval(m).at({1}));
  const auto parts = unstack(eval(m).reshape({9, 1}));
  CHECK_VALUES(kept, {2, 0});
  CHECK_VALUES(parts[3], {2});
  const auto joined = concat(std::array{eval(m[0]), eval(m[1])});
  CHECK_VALUES(joined, {1, 3, 3, 2, 1, 0});
  // A span only shows its containers, which must stay as they are.
  std::vector rows{eval(m[0])};
  CHECK_VALUES(concat(std::span(rows)), {1, 3, 3});
  CHECK_VALUES(rows[0], {1, 3, 3});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reset_takes_a_shape_from_a_value_that_reads_the_container, xpu,
                              Devices) {
  auto m = counting_tensor<xpu>(Shape{2, 3});
  m.reset(m.transpose());
  BOOST_TEST(m.shape() == Shape(3, 2));
  const float* const place = m.data();
  m.reset(m + m);
  BOOST_TEST(m.data() == place);
  BOOST_CHECK_EXCEPTION(m.reset(m + m.transpose()), ShapeError, names_this_line());
  CHECK_VALUES(m, {0, 6, 2, 8, 4, 10});
}

/// A diagonal moves along two of a node's axes at once, and windows share one.
template <class E>
void check_slanted_views(const E& formula) {
  const auto stored = to_cpu(formula);
  CHECK_VALUES(diagonal(formula, 1), values(diagonal(stored, 1)), 1e-6);
  CHECK_VALUES(diagonal(flip(formula, 0), -2), values(diagonal(stored.at({.step = -1}), -2)), 1e-6);
  for (const int axis : {0, 1}) {
    CHECK_VALUES(sliding_window_view(formula, 11, axis),
                 values(sliding_window_view(stored, 11, axis)), 1e-6);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(slanted_views_of_any_formula_show_what_it_stores, xpu, Devices) {
  const auto m = counting_tensor<xpu>(Shape{37, 41});
  for (const PadMode mode : {PadMode::constant, PadMode::reflect}) {
    check_slanted_views(pad(m, {{2, 3}, {5, 1}}, {.mode = mode}));
  }
  check_slanted_views(concat(m, m, 1));
  check_slanted_views(tril(m, 3));
#if !defined(GNOMON_TEST_FLOAT_CASES_ONLY)
  check_slanted_views(m - max(m, 1, keepdims));
  check_slanted_views(softmax(m / 100, -1));
  check_slanted_views(reshape(m.transpose(), {37, 41}));
  check_slanted_views(take(m, arange(40, 0, -1), 1));
  check_slanted_views(one_hot(arange(37) % 13, 41));
  check_slanted_views(pool(m.at(newaxis, newaxis), {2, 2}).at(0, 0));
  check_slanted_views(pad_grad(m, {{2, 3}, {5, 1}}, {.mode = PadMode::reflect}));
  check_slanted_views(sequence_reverse(m, arange(41) % 37));
  check_slanted_views(complex_multiply(m.at({}, {1}), m.at({}, {0, 40})));
#endif
}

BOOST_AUTO_TEST_CASE(what_does_not_fit_names_the_line) {
  const auto m = zeros<cpu>({2, 3});
#define CHECK_REFUSED(...) BOOST_CHECK_EXCEPTION((void)(__VA_ARGS__), ShapeError, names_this_line())
  CHECK_REFUSED(m.at(2));
  CHECK_REFUSED(m.at({}, -4));
  CHECK_REFUSED(m.at({}, {}, {}));
  CHECK_REFUSED(m.at({0, 1, 0}));
  CHECK_REFUSED((m + m.transpose()).at(0));
  CHECK_REFUSED((m + m)[2]);
  CHECK_REFUSED(m.reshape({4, -1}));
  CHECK_REFUSED(zeros({2, -1}));
  CHECK_REFUSED(eye(-1));
  CHECK_REFUSED(linspace(0, 1, -1));
  CHECK_REFUSED(moveaxis(m, 0, 2));
  // As an `int`, it would be axis 0.
  const index_t far = index_t{1} << 32;
  CHECK_REFUSED(moveaxis(m, 1, far));
  CHECK_REFUSED(roll(m, 1, far));
  CHECK_REFUSED(softmax(m, far));
  CHECK_REFUSED(sort(m, far));
  CHECK_REFUSED(take(m, arange(1), far));
  CHECK_REFUSED(cumulative_sum(m, far));
  CHECK_REFUSED(diagonal(m, 0, 1, 1));
  CHECK_REFUSED(diagonal(TensorContainer<cpu, 2>()));
  CHECK_REFUSED(sliding_window_view(m, 4));
  CHECK_REFUSED(squeeze(m, {0, 1}));
  CHECK_REFUSED(broadcast_shapes(Shape{2}, Shape{3}));
  CHECK_REFUSED(split(m, 2, 1));
  CHECK_REFUSED(split(m, 0));
  CHECK_REFUSED(concat(m, m, m, m.transpose()));
  CHECK_REFUSED(stack(m, m.at({1})));
  CHECK_REFUSED(stack(m, m, 3));
  CHECK_REFUSED(stack(std::vector<Tensor<cpu, 1>>{}));
  CHECK_REFUSED(roll(m, 1, 2));
  CHECK_REFUSED(tile(m, -1));
  CHECK_REFUSED(repeat(m, -1, 0));
  CHECK_REFUSED(repeat(m, tensor<cpu>({1, -1}), 0));
  CHECK_REFUSED(compress(m[0], m, 0));
  CHECK_REFUSED(histogram(m, 0));
  CHECK_REFUSED(histogram(m, 3, 1, kInf));
  CHECK_REFUSED(vecdot(m, m.at({}, {0, 1})));
  CHECK_REFUSED(tensordot<1>(m, m));
#undef CHECK_REFUSED
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace arrays
