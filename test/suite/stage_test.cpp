// Formulas that the CPU cuts into stages, composed and on random layouts, against plain loops.
#include "support/operands.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(stages)

BOOST_AUTO_TEST_CASE(costly_parts_may_be_broadcast_or_repeated) {
  for_seeds(120, [](Dice& dice) {
    const Shape shape = dice.shape<3>(6000);
    const Operand<float> x(dice, dice.plain(shape));
    const Operand<double> b(dice, dice.plain(thinned(dice, shape)));
    const Operand<float16> c(dice, dice.plain(thinned(dice, shape)));
    const auto t = tanh(c.view + x.view);
    check_assignment<double>(dice, exp(b.view) * t + t * t,
                             tabulate(shape,
                                      [&](auto at) {
                                        const double value = std::tanh(c[at] + x[at]);
                                        return std::exp(b[at]) * value + value * value;
                                      }),
                             1e-5);
  });
}

BOOST_AUTO_TEST_CASE(parts_of_one_type_share_nothing_that_differs) {
  for_seeds(60, [](Dice& dice) {
    const index_t side = 2 + dice.below(70);
    const Shape shape{side, side};
    const Operand<float, 2> x(dice, dice.plain(shape));
    const Operand<float, 2> other(dice, dice.plain(shape));
    const bool turns = dice.one_in(3);
    const Operand<float, 2>& z = dice.one_in(3) ? other : x;
    const float scale = dice.one_in(3) ? 0.5F : 0.25F;
    const int axis = dice.axis(2);
    const int second_axis = dice.one_in(3) ? 1 - axis : axis;
    const auto first = tanh(x.view * 0.25F);
    const auto second = tanh((turns ? z.view.transpose() : z.view) * scale);
    const auto first_at = [&](auto at) { return std::tanh(x[at] / 4); };
    const auto second_at = [&](auto at) {
      return std::tanh(z[turns ? Shape{at[1], at[0]} : at] * scale);
    };
    check_assignment<float>(
        dice, first * 2 + second,
        tabulate(shape, [&](auto at) { return first_at(at) * 2 + second_at(at); }), 1e-5);
    const auto firsts = sums_along(shape, axis, first_at);
    const auto seconds = sums_along(shape, second_axis, second_at);
    check_assignment<float>(
        dice, sum(first, axis, keepdims) * x.view - sum(second, second_axis, keepdims),
        tabulate(shape, [&](auto at) { return firsts[at] * x[at] - seconds[at]; }), 1e-4);
  });
}

BOOST_AUTO_TEST_CASE(a_repeated_statement_follows_its_tensors_and_numbers) {
  for_seeds(30, [](Dice& dice) {
    const Shape shape{1 + dice.below(20), 1 + dice.below(20)};
    const index_t size = shape.size();
    Values wanted = dice.plain(Shape{5 * size}).values;
    const auto memory = vector_of<cpu, double>(wanted);
    // Few places, so that each way to overlap or to be equal comes several times, and in any order.
    const auto place = [&] { return dice.one_in(6) ? 1 : size * dice.below(4); };
    for (int round = 0; round < 60; ++round) {
      const index_t starts[] = {place(), place(), place()};
      const auto view = [&](int k) {
        return Tensor<cpu, 2, double>(memory.data() + starts[k], shape);
      };
      const double scale = dice.one_in(2) ? 0.5 : 0.25;
      view(0) = tanh(view(1) * 0.5) - tanh(view(2) * scale) + sum(view(1), 1, keepdims) / 64;
      const Values old = wanted;
      const auto at = [&](int k, index_t flat) {
        return static_cast<std::size_t>(starts[k] + flat);
      };
      for (index_t flat = 0; flat < size; ++flat) {
        const auto row = old.begin() + starts[1] + flat / shape[1] * shape[1];
        wanted[at(0, flat)] = std::tanh(old[at(1, flat)] * 0.5) -
                              std::tanh(old[at(2, flat)] * scale) +
                              std::accumulate(row, row + shape[1], 0.0) / 64;
      }
      BOOST_TEST_REQUIRE(difference(values(memory), wanted, 1e-9, 1e-9) == "");
      wanted = values(memory);
    }
  });
}

BOOST_AUTO_TEST_CASE(mean_and_var_have_the_same_bits_whether_or_not_they_share_a_sum) {
  for_seeds(60, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const int axis = dice.axis(3);
    const auto contents =
        tabulate(shape, [&](auto) { return static_cast<double>(dice.below(1000)) / 7; });
    const auto x = tensor_of<cpu, double>(shape, contents.values);
    const auto copy = x;  // NOLINT(performance-unnecessary-copy-initialization): another address
    const auto formula = [&](const auto& other) {
      return x - mean(x, axis, keepdims) + var(other, axis, keepdims);
    };
    const auto count = static_cast<double>(shape[axis]);
    const auto means = sums_along(shape, axis, [&](auto at) { return contents[at] / count; });
    const auto spreads = sums_along(
        shape, axis, [&](auto at) { return std::pow(contents[at] - means[at], 2) / count; });
    CHECK_VALUES(
        formula(x),
        tabulate(shape, [&](auto at) { return contents[at] - means[at] + spreads[at]; }).values,
        1e-11, 1e-11);
    CHECK_VALUES(formula(x), values(formula(copy)));
  });
}

BOOST_AUTO_TEST_CASE(reductions_along_any_axes_are_broadcast_back) {
  for_seeds(150, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const int axis = dice.axis(3);
    const int other = dice.axis(3);
    const Operand<double> x(dice, dice.plain(shape));
    const Operand<float> b(dice, dice.plain(thinned(dice, shape)));
    const auto totals = sums_along(shape, axis, [&](auto at) { return x[at] * b[at]; });
    const auto squares =
        sums_along(shape, other, [&](auto at) { return std::pow(x[at] - totals[at], 2); });
    const auto centred = x.view - sum(x.view * b.view, axis, keepdims);
    check_assignment<double>(
        dice, centred * rsqrt(sum(square(centred), other, keepdims) + 1),
        tabulate(shape, [&](auto at) { return (x[at] - totals[at]) / std::sqrt(squares[at] + 1); }),
        1e-12);
  });
}

BOOST_AUTO_TEST_CASE(masks_of_positions_and_of_labels_suit_any_layout) {
  for_seeds(120, [](Dice& dice) {
    const Shape<3> shape = filled_shape(dice);
    const Operand<float> x(dice, dice.plain(shape));
    const Operand<std::int32_t, 2> labels(dice, dice.indices(Shape{shape[0], shape[1]}, shape[2]));
    const auto is_below = arange(shape[2]) <= expand_dims(arange(shape[1]), 1);
    check_assignment<float>(dice, where(is_below, x.view, 9) + one_hot(labels.view, shape[2]),
                            tabulate(shape, [&](auto at) {
                              return (at[2] <= at[1] ? x[at] : 9) +
                                     (labels[{at[0], at[1]}] == static_cast<double>(at[2]) ? 1 : 0);
                            }));
  });
}

BOOST_AUTO_TEST_CASE(labels_and_lengths_fall_anywhere_in_long_rows) {
  for_seeds(60, [](Dice& dice) {
    const Shape shape{1 + dice.below(3), 1 + dice.below(4), 300 + dice.below(900)};
    const auto near_an_end = [&](auto) {
      const index_t place = dice.below(dice.one_in(2) ? 40 : shape[2]);
      return static_cast<double>(dice.one_in(2) ? place : shape[2] - 1 - place);
    };
    const Operand<float> x(dice, dice.plain(shape));
    const Operand<float> b(dice, dice.plain(thinned(dice, shape)));
    const Operand<std::int32_t, 2> labels(dice, tabulate(Shape{shape[0], shape[1]}, near_an_end));
    const auto hot = [&](auto at) {
      return labels[{at[0], at[1]}] == static_cast<double>(at[2]) ? 1 : 0;
    };
    const auto wanted = tabulate(shape, [&](auto at) { return x[at] + hot(at) * b[at]; });
    check_assignment<float>(dice, x.view + one_hot(labels.view, shape[2]) * b.view, wanted);
    const auto in_place = tensor_of<cpu, float>(shape, x.plain.values);
    in_place += one_hot(labels.view, shape[2]) * b.view;
    CHECK_VALUES(in_place, wanted.values);
    // A length holds along the lanes if they are the time, and otherwise one sign does.
    for (const int time_axis : {1, 2}) {
      const Operand<std::int32_t, 1> lengths(dice,
                                             dice.indices(Shape{shape[0]}, shape[time_axis] + 1));
      check_assignment<float>(
          dice, sequence_mask(x.view, lengths.view, {.value = 9, .time_axis = time_axis}),
          tabulate(shape, [&](auto at) {
            return static_cast<double>(at[time_axis]) < lengths[{at[0]}] ? x[at] : 9;
          }));
    }
  });
}

BOOST_AUTO_TEST_CASE(a_broadcast_tensor_is_reduced_along_any_axis) {
  for_seeds(60, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const int axis = dice.axis(3);
    const Operand<double> b(dice, dice.plain(thinned(dice, shape)));
    check_assignment<double>(dice, sum(broadcast_to(b.view, shape), axis, keepdims),
                             sums_along(shape, axis, [&](auto at) { return b[at]; }));
  });
}

BOOST_AUTO_TEST_CASE(positions_compare_in_every_way) {
  for_seeds(100, [](Dice& dice) {
    const Shape shape{1 + dice.below(40), 1 + dice.below(dice.one_in(2) ? 40 : 400)};
    // Beyond 2^30, the rows are not written as runs.
    const index_t start = dice.one_in(4) ? index_t{1} << 40 : 0;
    const index_t slope = dice.below(5) - 2;
    const index_t shift = dice.below(60) - 30;
    const auto left = (arange(shape[1]) + start) * slope;
    const auto right = expand_dims(3 * arange(shape[0]), 1) - shift + start * slope;
    const auto compare = [&](const auto& how) {
      check_assignment<float>(
          dice, where(how(left, right), 1.0F, 2.0F),
          tabulate(shape, [&](auto at) { return how(at[1] * slope, 3 * at[0] - shift) ? 1 : 2; }));
    };
    compare([](const auto& a, const auto& b) { return a < b; });
    compare([](const auto& a, const auto& b) { return a == b; });
    compare([](const auto& a, const auto& b) { return a - b >= -7 && b != a; });
    compare([](const auto& a, const auto& b) { return (a - b) * (a - b) > 50; });
  });
}

BOOST_AUTO_TEST_CASE(the_fields_of_records_are_read_and_written_together) {
  for_seeds(60, [](Dice& dice) {
    const Shape shape{1 + dice.below(700), 3 + dice.below(2)};
    const Operand<float, 2> p(dice, dice.plain(shape));
    const Operand<float, 2> y(dice, dice.plain(shape));
    const auto& written = dice.one_in(3) ? p : y;
    const auto a = p.view.transpose();
    const auto c = written.view.transpose();
    tie(c[0], c[1], c[2]) = std::tuple(a[1] * a[2], a[2] * a[0], a[0] * a[1]);
    const auto wanted = tabulate(shape, [&](auto at) {
      if (at[1] == 3) return written[at];
      return p[{at[0], (at[1] + 1) % 3}] * p[{at[0], (at[1] + 2) % 3}];
    });
    BOOST_TEST(difference(written.memory.read(), wanted.values) == "");
  });
}

BOOST_AUTO_TEST_CASE(a_row_and_a_column_of_the_destination_are_read_first) {
  for_seeds(40, [](Dice& dice) {
    const index_t side = 1 + dice.below(90);
    const index_t k = dice.below(side);
    const Operand<std::int32_t, 2> d(dice, dice.indices(Shape{side, side}, 100));
    d.view = d.view - d.view.slice(1, k, k + 1) * d.view[k];
    const auto wanted =
        tabulate(d.plain.shape, [&](auto at) { return d[at] - d[{at[0], k}] * d[{k, at[1]}]; });
    BOOST_TEST(difference(d.memory.read(), wanted.values) == "");
  });
}

BOOST_AUTO_TEST_CASE(a_nested_outer_product_is_never_stored) {
  for_seeds(30, [](Dice& dice) {
    const Shape shape{300, 1 + dice.below(3), 1 + dice.below(5)};
    const Operand<float> x(dice, dice.plain(shape));
    const Operand<float> c(dice, dice.plain(shape));
    const auto wanted = tabulate(Shape{shape[0]}, [&](auto point) {
      return std::ranges::min(tabulate(Shape{shape[0]}, [&](auto centre) {
                                double total = 0;
                                for_each_position(with(shape, 0, 1), [&](auto at) {
                                  total += std::pow(
                                      x[with(at, 0, point[0])] - c[with(at, 0, centre[0])], 2);
                                });
                                return total;
                              }).values);
    });
    TensorContainer<cpu, 1> nearest(wanted.shape);
    release_cached_memory<cpu>();
    // Half of what the distances would take.
    set_memory_limit<cpu>(memory_stats<cpu>().in_use + 300L * 300 * 2);
    BOOST_CHECK_NO_THROW(nearest = min(sum(square(expand_dims(x.view, 1) - c.view), {2, 3}), 1));
    set_memory_limit<cpu>(no_memory_limit);
    CHECK_VALUES(nearest, wanted.values);
  });
}

BOOST_AUTO_TEST_CASE(a_nested_reduction_of_two_passes_suits_rows_of_any_length) {
  Dice dice(1);
  // Around the widths at which the kernel by columns takes another strip.
  for (const index_t columns : {1536, 1537, 2561, 4000}) {
    const auto points = dice.plain(Shape{3, 1, 3});
    const auto centres = dice.plain(Shape{1, columns, 3});
    const Shape shape{3, columns, 3};
    const auto gap = [&](auto at) { return (points[at] - centres[at]) / 8; };
    const auto means = sums_along(shape, 2, [&](auto at) { return gap(at) / 3; });
    const auto spreads =
        sums_along(shape, 2, [&](auto at) { return std::pow(gap(at) - means[at], 2) / 3; });
    const auto totals =
        sums_along(spreads.shape, 1, [&](auto at) { return std::exp(spreads[at]); });
    const auto x = tensor_of<cpu, double>(points.shape, points.values);
    const auto c = tensor_of<cpu, double>(centres.shape, centres.values);
    CHECK_VALUES(
        softmax(var((x - c) / 8, 2)),
        tabulate(spreads.shape, [&](auto at) { return std::exp(spreads[at]) / totals[at]; }).values,
        1e-12, 0);
  }
}

BOOST_AUTO_TEST_CASE(reductions_of_rows_may_be_inside_one_of_more_axes) {
  for_seeds(150, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const int axis = dice.one_in(2) ? 2 : dice.axis(3);
    const int kept = dice.axis(3);
    const auto count = static_cast<double>(shape[axis]);
    const Operand<double> x(dice, dice.plain(shape));
    const Operand<double> y(dice, dice.plain(thinned(dice, shape)));
    const auto means = sums_along(shape, axis, [&](auto at) { return x[at] / count; });
    const auto spreads =
        sums_along(shape, axis, [&](auto at) { return std::pow(x[at] - means[at], 2) / count; });
    const auto weight = [&](auto at) {
      return std::exp((x[at] - means[at]) / std::sqrt(spreads[at] + 1));
    };
    const auto weights = sums_along(shape, axis, weight);
    Plain<3> wanted{with(Shape{1, 1, 1}, kept, shape[kept])};
    for_each_position(shape, [&](auto at) { wanted[at] += weight(at) / weights[at] * y[at]; });

    const auto normal =
        (x.view - mean(x.view, axis, keepdims)) * rsqrt(var(x.view, axis, keepdims) + 1);
    const auto terms = softmax(normal, {.axis = axis}) * y.view;
    check_assignment<double>(dice, sum(terms, {(kept + 1) % 3, (kept + 2) % 3}, keepdims), wanted,
                             1e-10);
    CHECK_VALUES(sum(terms, {0, 1, 2}, keepdims),
                 {std::accumulate(wanted.values.begin(), wanted.values.end(), 0.0)}, 1e-10, 1e-10);
  });
}

BOOST_AUTO_TEST_CASE(a_sum_of_long_rows_reads_reductions_of_either_axis) {
  for_seeds(60, [](Dice& dice) {
    const Shape shape{2 + dice.below(20), 64 + dice.below(300)};
    const int axis = dice.axis(2);
    const Operand<float, 2> x(dice, dice.plain(shape));
    const Operand<float, 2> y(dice, dice.plain(thinned(dice, shape)));
    const auto totals = sums_along(shape, axis, [&](auto at) { return x[at]; });
    check_assignment<float>(
        dice, sum(abs((x.view - sum(x.view, axis, keepdims)) * y.view), 1, keepdims),
        sums_along(shape, 1, [&](auto at) { return std::abs((x[at] - totals[at]) * y[at]); }),
        1e-5);
  });
}

BOOST_AUTO_TEST_CASE(a_loss_over_normalised_rows_stores_nothing) {
  const auto x = counting_tensor<cpu, double>(Shape{5, 3});
  TensorContainer<cpu, 0, double> loss(Shape<0>{});
  // Each row is -1, 0 and 1 about its mean, and so its squares add up to 3 times its variance.
  CHECK_ONE_LAUNCH(loss = sum(square(x - mean(x, 1, keepdims)) / var(x, 1, keepdims)));
  CHECK_VALUES(loss, {15}, 1e-12, 0);
}

BOOST_AUTO_TEST_SUITE_END()
