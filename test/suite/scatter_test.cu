// Picking by index, both ways: take as a destination, its gradients, sequences and count_sketch.
#include <gnomon/graph.hpp>
#include <gnomon/nn/count_sketch.hpp>
#include <gnomon/testing.hpp>

#include "support/random.hpp"
#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(scatters)

/// The forward call of a case that throws has no `dy`, so its gradient gets 0s of the right shape.
template <class xpu, int N, class T>
TensorContainer<xpu, N, T> slopes_of(const Case& one, const Shape<N>& shape) {
  if (one.throws.empty()) return tensor_of<xpu, T>(shape, one["dy"].reals);
  return tensor_of<xpu, T>(shape, Values(static_cast<std::size_t>(shape.size()), 0));
}

/// Folds the axes from N - 1 on into one, or adds axes of extent 1 at the end.
template <int N>
Shape<N> folded(const std::vector<index_t>& extents) {
  Shape<N> shape;
  for (int axis = 0; axis < N; ++axis) shape[axis] = 1;
  int axis = 0;
  for (const index_t extent : extents) shape[std::min(axis++, N - 1)] *= extent;
  return shape;
}

/// Compares the elements alone, for a result whose axes were folded.
template <class E>
void expect_elements(const Case& one, const std::string& name, const E& expression) {
  const Values got = values(expression);
  if (!one.throws.empty()) return;
  const double factor = std::is_same_v<typename E::value_type, double> ? 1e-4 : 1;
  const CaseTensor& wanted = one[name];
  BOOST_TEST(difference(got, wanted.reals, wanted.relative * factor, wanted.absolute * factor) ==
             "");
  check_requests(expression, wanted.reals);
}

/// Most indices here are `double`, which holds those of every case, so that few kernels are needed.
template <class xpu>
TensorContainer<xpu, 1, double> as_doubles(const CaseTensor& tensor) {
  return vector_of<xpu, double>(tensor.reals);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(take_grad_matches_the_reference_cases, xpu, Devices) {
  for_each_case("take", []<class T>(const Case& one, T /*zero*/) {
    const std::string mode = one.word("mode");
    const TakeOptions options{
        one["x"].axis_in(3, one.number("axis", 0)),
        mode == "clip" ? IndexMode::clip : (mode == "wrap" ? IndexMode::wrap : IndexMode::raise)};
    const Shape<3> x_shape = one["x"].shape<3>();
    const auto indices = tensor_of<xpu, double>(one["indices"].shape<2>(), one["indices"].reals);
    const TensorContainer<xpu, 3, T> x(x_shape);
    const auto dy = slopes_of<xpu, 4, T>(one, take(x, indices, options).shape());
    // An empty result checks no index, but an assignment through the indices does.
    if (x.size() == 0) take(x, indices, options) += dy;
    one.expect("dx", take_grad(dy, indices, x_shape, options));
    x.stream().synchronize();
  });
}

/// Gathers, writes, subtracts and takes the gradient through `pick`, against plain loops.
template <class xpu, class Source, class Pick, class Gradient>
void check_both_ways(Dice& dice, const Shape<3>& x_shape, const Shape<3>& y_shape,
                     const Source& source_of, const Pick& pick, const Gradient& gradient_of) {
  const auto old = dice.plain(x_shape);
  const auto given = dice.plain(y_shape);
  Plain<3> written = old;
  Plain<3> reduced = old;
  Plain<3> sums{x_shape};
  const auto picked = tabulate(y_shape, [&](auto at) {
    const Shape<3> from = source_of(at);
    written[from] = given[at];
    reduced[from] -= given[at];
    sums[from] += given[at];
    return old[from];
  });
  const auto x = dice.strided<xpu>(old);
  const auto dy = dice.strided<xpu>(given);
  const auto y = dice.strided<xpu>(given);
  y.view = pick(x.view);
  BOOST_TEST(difference(y.read(), picked.values) == "");
  pick(x.view) -= dy.view;
  BOOST_TEST(difference(x.read(), reduced.values) == "");
  pick(x.view) = dy.view;
  BOOST_TEST(difference(x.read(), written.values) == "");
  x.view = gradient_of(dy.view);
  BOOST_TEST(difference(x.read(), sums.values) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(take_works_both_ways_in_any_layout, xpu, Devices) {
  for_seeds(40, [](Dice& dice) {
    const Shape<3> y_shape = dice.shape<3>(1200);
    const int axis = dice.axis(3);
    Shape<3> x_shape = y_shape;
    x_shape[axis] = 1 + dice.below(y_shape[axis] + 2);
    const auto picks = dice.indices(Shape{y_shape[axis]}, x_shape[axis]);
    const auto indices = dice.strided<xpu, double>(picks);
    check_both_ways<xpu>(
        dice, x_shape, y_shape,
        [&](Shape<3> at) {
          at[axis] = static_cast<index_t>(picks[{at[axis]}]);
          return at;
        },
        [&](const auto& x) { return take(x, indices.view, {.axis = axis}); },
        [&](const auto& dy) { return take_grad(dy, indices.view, x_shape, {.axis = axis}); });
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(take_along_works_both_ways_and_broadcasts, xpu, Devices) {
  for_seeds(50, [](Dice& dice) {
    const Shape<3> y_shape = dice.shape<3>(1200);
    const int axis = dice.axis(3);
    Shape<3> x_shape = y_shape;
    Shape<3> index_shape = y_shape;
    for (int other = 0; other < 3; ++other) {
      if (other != axis && dice.one_in(3)) (dice.one_in(2) ? x_shape : index_shape)[other] = 1;
    }
    x_shape[axis] = 1 + dice.below(y_shape[axis] + 2);
    const auto picks = dice.indices(index_shape, x_shape[axis]);
    const auto indices = dice.strided<xpu, double>(picks);
    check_both_ways<xpu>(
        dice, x_shape, y_shape,
        [&](Shape<3> at) {
          at[axis] = static_cast<index_t>(picks[at]);
          return at;
        },
        [&](const auto& x) { return take_along(x, indices.view, {.axis = axis}); },
        [&](const auto& dy) { return take_along_grad(dy, indices.view, x_shape, {.axis = axis}); });
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(many_repeats_add_up_in_order, xpu, Devices) {
  Dice dice(1);
  // One, two and three digits of the GPU's sort, and more tiles than a warp scans at once.
  for (const auto& [count, rows] : {std::pair(1500, 3), {20000, 300}, {1500, 70000}}) {
    const auto picks = dice.indices(Shape{count}, rows);
    // These round at each step, so another order would give other bits.
    std::vector<float> given;
    std::vector<float> sums(static_cast<std::size_t>(rows));
    for (const double row : picks.values) {
      given.push_back(1.0F / static_cast<float>(1 + dice.below(1000)));
      sums[static_cast<std::size_t>(row)] += given.back();
    }
    const auto dy = tensor_of<xpu>(Shape{1, 1, count}, given);
    const auto indices = vector_of<xpu, double>(picks.values);
    CHECK_VALUES(take_grad(dy, indices, Shape{1, 1, rows}, {.axis = 2}),
                 Values(sums.begin(), sums.end()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(short_floats_are_summed_in_float, xpu, Devices) {
  const auto table = tensor_of<xpu, float16>(Shape{3, 19}, Values(57, 2048));
  const auto indices = vector_of<xpu, double>({2, 0, 2, 2, 0, 2});
  // 2048 + 1 rounds back to 2048.
  take(table, indices) += 1;
  const Values sums{2050, 2048, 2052};
  const auto at_row = [&](auto at) { return sums[static_cast<std::size_t>(at[0])]; };
  CHECK_VALUES(table, tabulate(Shape{3, 19}, at_row).values);
  CHECK_VALUES(take(table, indices.slice(0, 0, 1)), Values(19, 2052));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(values_and_indices_may_lie_in_the_destination, xpu, Devices) {
  const auto x = vector_of<xpu, double>({2, 0, 3, 0});
  take(x, x) += x;
  CHECK_VALUES(x, {2, 0, 5, 3});
  const auto order = vector_of<xpu, double>({1, 2, 3});
  take(x, order) = x.slice(0, 0, 3);
  CHECK_VALUES(x, {2, 2, 0, 5});
  take(x, order.slice(0, 0, 2)) = take(x, order.slice(0, 1, 3));
  CHECK_VALUES(x, {2, 0, 5, 5});
  CHECK_VALUES(slice(take(x, order), {{0, 2}}), {0, 5});

  const auto w = counting_tensor<xpu>(Shape{1, 1, 3}, 1);
  w = take_grad(w, order, w.shape(), {.axis = 2, .mode = IndexMode::clip});
  CHECK_VALUES(w, {0, 1, 5});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_gradient_is_added_to_the_picked_rows_alone, xpu, Devices) {
  const auto w = tensor_of<xpu>(Shape{3, 1, 2}, {-0.0, -0.0, 1, 1, 1, 1});
  const auto dy = counting_tensor<xpu>(Shape{3, 1, 2});
  const auto indices = vector_of<xpu, double>({1, 2, 1});
  w += take_grad(dy, indices, w.shape());
  // Adding a 0 would have cleared the sign.
  BOOST_TEST(std::signbit(values(w)[0]));
  Graph<xpu> step([&] { w += take_grad(dy, indices, w.shape()) * -0.5; });
  step.replay();
  CHECK_VALUES(w, {0, 0, 3, 4, 2, 2.5});
  step.replay();
  CHECK_VALUES(w, {0, 0, 1, 1, 1, 1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_bad_index_writes_nothing_and_the_others_are_written, xpu, Devices) {
  const auto x = vector_of<xpu, double>({5, 6, 7});
  const auto indices = vector_of<xpu, double>({2, 3, 0});
  const auto wait = [&] { x.stream().synchronize(); };
  BOOST_CHECK_EXCEPTION((take(x, indices) += x, wait()), IndexError, mentions("index 3 at (1)"));
  CHECK_VALUES(x, {12, 6, 12});
  BOOST_CHECK_EXCEPTION((take(x, indices) = indices, wait()), IndexError, names_this_line());
  CHECK_VALUES(x, {0, 6, 2});

  BOOST_CHECK_EXCEPTION(take(x, indices) += x.slice(0, 0, 2), ShapeError, names_this_line());
  const Tensor<xpu, 1, double> repeating(x.data(), Shape{4}, Shape{0});
  BOOST_CHECK_EXCEPTION(take(repeating, indices) += x, ShapeError, mentions("repeat an element"));
  CHECK_VALUES(x, {0, 6, 2});

  const TensorContainer<xpu, 3> dy(Shape{2, 1, 2});
  const TensorContainer<xpu, 3, double> along(Shape{2, 3, 1});
  BOOST_CHECK_EXCEPTION((void)take_grad(dy, indices, dy.shape()), ShapeError, names_this_line());
  BOOST_CHECK_THROW((void)take_grad(dy, indices, Shape{-1, 1, 2}), ShapeError);
  BOOST_CHECK_THROW((void)take_along(along, along.transpose({1, 0, 2})), ShapeError);
  BOOST_CHECK_THROW((void)take_along_grad(dy, along, Shape{2, 4, 1}), ShapeError);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(integers_count_labels_exactly, xpu, Devices) {
  const auto counts = vector_of<xpu, std::int64_t>({0, 0x1p60, 0});
  take(counts, vector_of<xpu, std::int64_t>({1, 2, 1})) += 1;
  BOOST_TEST((values<index_t>(counts) == std::vector<index_t>{0, (index_t{1} << 60) + 2, 1}));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(integers_add_up_along_any_axis_of_any_layout, xpu, Devices) {
  for_seeds(40, [](Dice& dice) {
    const Shape<3> shape = dice.shape<3>(1200);
    const int axis = dice.axis(3);
    Shape<3> sums_shape = shape;
    Shape<3> index_shape = shape;
    for (int other = 0; other < 3; ++other) {
      if (other != axis && dice.one_in(2)) index_shape[other] = 1;
    }
    sums_shape[axis] = 1 + dice.below(5);
    const auto picks = dice.indices(index_shape, sums_shape[axis]);
    const auto terms = dice.indices(shape, 1000);
    auto wanted = dice.indices(sums_shape, 1000);
    const auto sums = dice.strided<xpu, std::int32_t>(wanted);
    const auto indices = dice.strided<xpu, double>(picks);
    const auto given = dice.strided<xpu, std::int32_t>(terms);
    take_along(sums.view, indices.view, {.axis = axis}) -= given.view;
    for_each_position(shape, [&](const Shape<3>& at) {
      Shape<3> to = at;
      to[axis] = static_cast<index_t>(picks[at]);
      wanted[to] -= terms[at];
    });
    BOOST_TEST(difference(sums.read(), wanted.values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(integers_add_up_when_a_thread_has_many, xpu, Devices) {
  Dice dice(7);
  for (const Shape<3> shape : {Shape{1, 200003, 1}, Shape{3, 25001, 2}, Shape{5000, 37, 1}}) {
    const auto picks = dice.indices(Shape{shape[0], shape[1], 1}, 11);
    const auto terms = dice.indices(shape, 1000);
    auto wanted = dice.indices(Shape{shape[0], 11, shape[2]}, 1000);
    const auto sums = dice.strided<xpu, std::int32_t>(wanted);
    const auto indices = dice.strided<xpu, double>(picks);
    const auto given = dice.strided<xpu, std::int32_t>(terms);
    take_along(sums.view, indices.view, {.axis = 1}) -= given.view;
    for_each_position(shape, [&](const Shape<3>& at) {
      wanted[Shape{at[0], static_cast<index_t>(picks[at]), at[2]}] -= terms[at];
    });
    BOOST_TEST(difference(sums.read(), wanted.values) == "");
  }
}

BOOST_AUTO_TEST_CASE(a_long_gather_applies_its_mode_to_each_index) {
  const auto x = counting_tensor<cpu>(Shape{50}, 100);
  Dice dice(2);
  auto picks = dice.indices(Shape{300}, 50);
  picks.values[13] = -1;
  picks.values[200] = 50;
  const auto indices = vector_of<cpu, std::int32_t>(picks.values);
  const auto wrapped =
      tabulate(picks.shape, [&](auto at) { return 100 + std::fmod(picks[at] + 50, 50); });
  CHECK_VALUES(take(x, indices, {.mode = IndexMode::wrap}), wrapped.values);
  BOOST_CHECK_EXCEPTION(values(take(x, indices)), IndexError, mentions("index -1 at (13)"));

  const auto table = counting_tensor<cpu>(Shape{50, 90});
  const auto memory = tensor_of<cpu>(Shape{300 * 90 + 1}, Values(300 * 90 + 1, 7));
  const auto rows = memory.slice(0, 1, memory.size()).reshape(Shape{300, 90});
  const auto expected = tabulate(rows.shape(), [&](auto at) {
    const double row = picks[{at[0]}];
    return row < 0 || row == 50 ? 0 : row * 90 + static_cast<double>(at[1]);
  });
  BOOST_CHECK_THROW(rows = take(table, indices), IndexError);
  CHECK_VALUES(rows, expected.values);

  // Streaming stores, into rows that are not aligned.
  const SmallThresholds streaming;
  detail::thresholds.map_section = 600;
  const auto wide = counting_tensor<cpu>(Shape{21, 600});
  const auto copies = memory.slice(0, 1, 12001).reshape(Shape{20, 600});
  copies = take(wide, vector_of<cpu, std::int32_t>(counting(20, 1)));
  CHECK_VALUES(copies, counting(12000, 600));
}

/// Runs `body(x, lengths, options)` on the cases of a sequence operator, all at rank 3.
template <class xpu, class Body>
void for_each_sequence_case(const std::string& operation, const Body& body) {
  for_each_case(operation, [&]<class T>(const Case& one, T /*zero*/) {
    const int given = static_cast<int>(one.number("time_axis", 0));
    // An axis that does not exist must not come to exist.
    const int time = given < 0 ? given + one["x"].rank() : (given < one["x"].rank() ? given : 3);
    body(one, tensor_of<xpu, T>(folded<3>(one["x"].extents), one["x"].reals),
         as_doubles<xpu>(one["lengths"]), SequenceOptions{one.number("value", 0), time});
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sequence_last_matches_the_reference_cases, xpu, Devices) {
  for_each_sequence_case<xpu>(
      "sequence_last", []<class T>(const Case& one, const TensorContainer<xpu, 3, T>& x,
                                   const auto& lengths, SequenceOptions options) {
        const auto y = sequence_last(x, lengths, options);
        expect_elements(one, "y", y);
        const auto dy = slopes_of<xpu, 2, T>(one, y.shape());
        expect_elements(one, "dx", sequence_last_grad(dy, lengths, x.shape(), options));
      });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sequence_reverse_matches_the_reference_cases, xpu, Devices) {
  for_each_sequence_case<xpu>(
      "sequence_reverse", []<class T>(const Case& one, const TensorContainer<xpu, 3, T>& x,
                                      const auto& lengths, SequenceOptions options) {
        expect_elements(one, "y", sequence_reverse(x, lengths, options));
        const auto dy = slopes_of<xpu, 3, T>(one, x.shape());
        expect_elements(one, "dx", sequence_reverse_grad(dy, lengths, options));
      });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sequence_operators_match_plain_loops, xpu, Devices) {
  for_seeds(40, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<3>(1500));
    const int time = dice.axis(3);
    const int batch = time == 0 ? 1 : 0;
    const auto given = dice.indices(Shape{contents.shape[batch]}, contents.shape[time] + 1);
    const auto length_at = [&](auto at) { return static_cast<index_t>(given[{at[batch]}]); };
    const auto x = dice.strided<xpu>(contents);
    const auto lengths = dice.strided<xpu, double>(given);
    const SequenceOptions options{.value = 9, .time_axis = time};

    const auto last = eval(sequence_last(x.view, lengths.view, options));
    CHECK_VALUES(last, tabulate(detail::without_axis(contents.shape, time), [&](auto kept) {
                         auto at = detail::with_axis(kept, time, 0);
                         at[time] = length_at(at) - 1;
                         return at[time] < 0 ? 9 : contents[at];
                       }).values);
    CHECK_VALUES(sequence_last_grad(last, lengths.view, contents.shape, options),
                 tabulate(contents.shape, [&](auto at) {
                   return at[time] == length_at(at) - 1 ? contents[at] : 0;
                 }).values);
    x.view = sequence_reverse(x.view, lengths.view, options);
    const auto reversed = tabulate(contents.shape, [&](auto at) {
      if (at[time] < length_at(at)) at[time] = length_at(at) - 1 - at[time];
      return contents[at];
    });
    BOOST_TEST(difference(x.read(), reversed.values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(count_sketch_matches_the_reference_cases, xpu, Devices) {
  for_each_case("count_sketch", []<class T>(const Case& one, T /*zero*/) {
    const auto h = as_doubles<xpu>(one["h"]);
    const auto s = one["s"].on<xpu, 1, T>();
    const auto out_dim = static_cast<index_t>(one.number("out_dim", 0));
    one.expect("y", count_sketch(one["x"].on<xpu, 3, T>(), h, s, out_dim));
    one.expect("dx", count_sketch_grad(one["dy"].on<xpu, 3, T>(), h, s));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gradients_match_finite_differences, xpu, Devices) {
  Dice dice(3);
  const auto random = [&](auto shape) {
    return tensor_of<xpu, double>(shape, dice.plain(shape).values);
  };
  const auto x = random(Shape{3, 2, 4});
  const auto rows = tensor_of<xpu, double>(Shape{2, 2}, {2, 0, 2, 2});
  check_gradient([&](const auto& v) { return take(v, rows); },
                 [&](const auto& v, const auto& dy) { return take_grad(dy, rows, v.shape()); }, x,
                 random(Shape{2, 2, 2, 4}));
  const auto along = rows.reshape(Shape{2, 2, 1});
  check_gradient(
      [&](const auto& v) { return take_along(v, along); },
      [&](const auto& v, const auto& dy) { return take_along_grad(dy, along, v.shape()); }, x,
      random(Shape{2, 2, 4}));
  const auto lengths = vector_of<xpu, double>({2, 0});
  check_gradient(
      [&](const auto& v) { return sequence_last(v, lengths, {.value = 5}); },
      [&](const auto& v, const auto& dy) { return sequence_last_grad(dy, lengths, v.shape()); }, x,
      random(Shape{2, 4}));
  check_gradient(
      [&](const auto& v) { return sequence_reverse(v, lengths); },
      [&](const auto& /*v*/, const auto& dy) { return sequence_reverse_grad(dy, lengths); }, x,
      random(x.shape()));
  const auto h = vector_of<xpu, double>({1, 0, 1, 1});
  const auto s = vector_of<xpu, double>({1, -1, -1, 2});
  check_gradient([&](const auto& v) { return count_sketch(v, h, s, 3); },
                 [&](const auto& /*v*/, const auto& dy) { return count_sketch_grad(dy, h, s); }, x,
                 random(Shape{3, 2, 3}));

  const auto dy = random(Shape{2, 3});
  BOOST_CHECK_THROW((void)sequence_last_grad(dy, lengths, x.shape()), ShapeError);
  BOOST_CHECK_EXCEPTION((void)count_sketch(x, h, s, -1), ShapeError, names_this_line());
  BOOST_CHECK_THROW((void)count_sketch_grad(x, h, lengths), ShapeError);
}

BOOST_AUTO_TEST_SUITE_END()
