// Gathers of formulas on the CPU, and formulas of gathers, on random layouts against plain loops.
#include <complex>

#include <gnomon/array.hpp>

#include "support/operands.hpp"
#include "support/threads.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(gather_stages)

using Types = std::tuple<float, std::uint8_t>;

BOOST_AUTO_TEST_CASE_TEMPLATE(take_reads_formulas_and_is_read_by_them, T, Types) {
  for_seeds(120, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const int axis = dice.axis(3);
    const Shape taken =
        with(shape, axis, 1 + dice.below(shape.size() < 60 * shape[axis] ? 700 : 40));
    const Operand<T> x(dice, dice.indices(shape, 7));
    const Operand<T> b(dice, dice.indices(thinned(dice, shape), 7));
    const Operand<T> c(dice, dice.indices(thinned(dice, taken), 7));
    const Operand<std::int32_t, 1> i(dice, dice.indices(Shape{taken[axis]}, shape[axis]));
    const auto source = [&](auto at) {
      return with(at, axis, static_cast<index_t>(i[Shape{at[axis]}]));
    };
    check_assignment<T>(
        dice, take(x.view + b.view, i.view, {.axis = axis}) * c.view,
        tabulate(taken, [&](auto at) { return (x[source(at)] + b[source(at)]) * c[at]; }));
    const int summed = dice.axis(3);
    check_assignment<double>(
        dice, sum(take(x.view, i.view, {.axis = axis}) * c.view, summed, keepdims),
        sums_along(taken, summed, [&](auto at) { return x[source(at)] * c[at]; }));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pads_read_formulas_and_are_sliced, T, Types) {
  for_seeds(120, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const Operand<T> x(dice, dice.indices(shape, 7));
    const Operand<T> b(dice, dice.indices(thinned(dice, shape), 7));
    const index_t above = dice.below(3);
    const index_t left = 1 + dice.below(3);
    const bool wraps = dice.one_in(2);
    const PadOptions options{.mode = wraps ? PadMode::wrap : PadMode::edge};
    const auto source = [&](Shape<3> at) {
      for (const int axis : {1, 2}) {
        const index_t position = at[axis] - (axis == 1 ? above : left);
        at[axis] = wraps ? (position + 3 * shape[axis]) % shape[axis]
                         : std::clamp<index_t>(position, 0, shape[axis] - 1);
      }
      return at;
    };
    check_assignment<T>(dice, 2 * pad(x.view * b.view, {{above, 1}, {left, 2}}, options),
                        tabulate(Shape{shape[0], shape[1] + above + 1, shape[2] + left + 2},
                                 [&](auto at) { return 2 * x[source(at)] * b[source(at)]; }));
    const auto padded = pad(x.view, {{above, 1}, {left, 2}}, options);
    const auto shifted = [&](index_t i, index_t j) {
      return slice(padded, {{i, shape[1] + i}, {j, shape[2] + j}});
    };
    check_assignment<T>(dice, shifted(0, 1) * shifted(1, 2) + b.view, tabulate(shape, [&](auto at) {
                          return x[source({at[0], at[1], at[2] + 1})] *
                                     x[source({at[0], at[1] + 1, at[2] + 2})] +
                                 b[at];
                        }));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_reshape_of_a_join_of_formulas_is_in_row_major_order, T, Types) {
  for_seeds(100, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const int axis = dice.axis(3);
    const Shape rest = with(shape, axis, 1 + dice.below(20));
    const Shape joined = with(shape, axis, shape[axis] + rest[axis]);
    const Operand<T> x(dice, dice.indices(shape, 7));
    const Operand<T> z(dice, dice.indices(rest, 7));
    const Operand<T> b(dice, dice.indices(thinned(dice, rest), 7));
    auto wanted = tabulate(joined, [&](auto at) {
      const auto past = with(at, axis, at[axis] - shape[axis]);
      return 1 + (at[axis] < shape[axis] ? x[at] : z[past] * b[past]);
    });
    const auto both = concat(x.view, z.view * b.view, axis);
    check_assignment<T>(dice, both + 1, wanted);
    wanted.shape = {joined[2], joined[0], joined[1]};
    check_assignment<T>(dice, reshape(both, wanted.shape) + 1, wanted);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_reshape_of_a_broadcast_is_read_along_any_axes, T, Types) {
  for_seeds(200, [](Dice& dice) {
    // Factors that regroup, so that the new axes end at the old ones, inside them, or across them.
    const index_t factors[] = {1 + dice.below(4), 1 + dice.below(6), 1 + dice.below(6),
                               1 + dice.below(dice.one_in(2) ? 4 : 40)};
    const auto grouped = [&] {
      Shape shape{1, 1, 1};
      for (const index_t factor : factors) shape[dice.axis(3)] *= factor;
      return shape;
    };
    const Shape shape = grouped();
    const Shape new_shape = grouped();
    const Operand<T> x(dice, dice.indices(shape, 7));
    const Operand<T> b(dice, dice.indices(thinned(dice, shape), 7));
    auto sums = tabulate(shape, [&](auto at) { return x[at] + b[at]; });
    sums.shape = new_shape;
    const int axis = dice.axis(3);
    const index_t begin = dice.one_in(3) ? dice.below(new_shape[axis]) : 0;
    const index_t end =
        new_shape[axis] - (dice.one_in(3) ? dice.below(new_shape[axis] - begin) : 0);
    const index_t step = dice.one_in(3) ? 2 : 1;
    const Shape part = with(new_shape, axis, (end - begin + step - 1) / step);
    const Operand<T> c(dice, dice.indices(thinned(dice, part), 7));
    const auto wanted = tabulate(
        part, [&](auto at) { return sums[with(at, axis, begin + step * at[axis])] * c[at]; });
    // The third time runs a kept plan.
    for (int round = 0; round < 3; ++round) {
      const auto formula =
          slice(reshape(x.view + b.view, new_shape), axis, begin, end, step) * c.view;
      BOOST_TEST(difference(values(formula), wanted.values) == "");
      if (round == 2) check_assignment<T>(dice, formula, wanted);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_kept_plan_follows_the_strides_inside_a_reshape) {
  const auto x = counting_tensor<cpu>(Shape{60});
  for (const index_t rows : {4, 4, 4, 6, 6, 6, 4}) {
    const index_t columns = 60 / rows;
    const auto wanted = tabulate(Shape{columns, rows}, [&](auto at) {
      return static_cast<double>(at[1] * columns + at[0] + 1);
    });
    CHECK_VALUES(reshape(transpose(x.reshape(Shape{rows, columns})) + 1, Shape{60}), wanted.values);
  }
}

BOOST_AUTO_TEST_CASE(complex_numbers_multiply_in_rows_of_any_length) {
  for_seeds(80, [](Dice& dice) {
    const index_t numbers = 1 + dice.below(dice.one_in(2) ? 10 : 1300);
    const Shape shape{1 + dice.below(numbers < 20 ? 400 : 3), 2 * numbers};
    const Operand<float, 2> a(dice, dice.indices(shape, 9));
    const Operand<float, 2> b(dice, dice.indices(with(thinned(dice, shape), 1, shape[1]), 9));
    const auto part_at = [&](Shape<2> at) {
      const auto number = [&](const auto& x) {
        return std::complex(x[with(at, 1, at[1] & -2)], x[with(at, 1, at[1] | 1)]);
      };
      const auto product = number(a) * (number(b) + std::complex(1.0, 1.0));
      return at[1] % 2 == 0 ? product.real() : product.imag();
    };
    const auto product = complex_multiply(a.view, b.view + 1);
    check_assignment<float>(dice, product, tabulate(shape, part_at));
    const index_t begin = dice.below(2);
    check_assignment<float>(dice, slice(product, 1, begin, shape[1]),
                            tabulate(with(shape, 1, shape[1] - begin),
                                     [&](auto at) { return part_at(with(at, 1, at[1] + begin)); }));
  });
}

BOOST_AUTO_TEST_CASE(pools_read_formulas_on_images_of_any_width) {
  for_seeds(120, [](Dice& dice) {
    const Shape images = filled_shape(dice);
    const Shape shape{1, images[0], images[1], images[2]};
    const index_t high = 1 + dice.below(std::min<index_t>(shape[2], 3));
    const index_t wide = 1 + dice.below(std::min<index_t>(shape[3], 3));
    const Operand<float, 4> x(dice, dice.plain(shape));
    const Operand<float, 4> b(dice, dice.plain(thinned(dice, shape)));
    const auto wanted =
        tabulate(Shape{1, shape[1], shape[2] / high, shape[3] / wide}, [&](auto at) {
          double largest = -kInf;
          for_each_position(Shape{high, wide}, [&](auto in) {
            const Shape source{0, at[1], at[2] * high + in[0], at[3] * wide + in[1]};
            largest = std::max(largest, x[source] + b[source]);
          });
          return largest + 1;
        });
    check_assignment<float>(dice, pool(x.view + b.view, {high, wide}) + 1, wanted);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(rows_that_skip_or_run_backwards_are_taken_and_turned, T, Types) {
  for_seeds(60, [](Dice& dice) {
    const index_t step = 1 + dice.below(4);
    const Shape shape{1 + dice.below(300), 1 + dice.below(dice.one_in(2) ? 12 : 150)};
    const auto contents = dice.indices(Shape{shape[0], shape[1] * step}, 100);
    const auto memory = vector_of<cpu, T>(contents.values);
    const auto x = memory.reshape(contents.shape).slice(1, 0, shape[1] * step, step);
    const Operand<std::int32_t, 1> picks(dice, dice.indices(Shape{1 + dice.below(300)}, shape[0]));
    const auto picked = [&](bool flips) {
      return tabulate(with(shape, 0, picks.plain.shape[0]), [&](auto at) {
        const auto row = static_cast<index_t>(picks[{at[0]}]);
        return contents[{row, step * (flips ? shape[1] - 1 - at[1] : at[1])}];
      });
    };
    check_assignment<T>(dice, take(x, picks.view), picked(false));
    check_assignment<T>(dice, take(flip(x, 1), picks.view), picked(true));
    CHECK_VALUES(transpose(flip(x, 1)), tabulate(Shape{shape[1], shape[0]}, [&](auto at) {
                                          return contents[{at[1], step * (shape[1] - 1 - at[0])}];
                                        }).values);
  });
}

#if defined(_OPENMP)
BOOST_AUTO_TEST_CASE(gathered_formulas_have_the_same_bits_for_any_number_of_threads) {
  for_seeds(20, [](Dice& dice) {
    const Shape shape{1, 1 + dice.below(3), 2 + dice.below(200), 2 + dice.below(60)};
    const Operand<float, 4> x(dice, dice.plain(shape));
    const auto rounded = (x.view / 3) * (x.view / 7);
    const auto results = [&](int threads) {
      const ThreadCount count(threads);
      return std::vector<Values>{values(pool(rounded, {2, 2}, {.type = PoolType::avg})),
                                 values(reshape(transpose(exp(rounded) * 3 + 1), Shape{-1}))};
    };
    BOOST_TEST((results(1) == results(3)));
  });
}
#endif

using Widths = std::tuple<double, std::int16_t>;

BOOST_AUTO_TEST_CASE_TEMPLATE(a_result_may_repeat_or_interleave_formulas, T, Widths) {
  for_seeds(200, [](Dice& dice) {
    const int axis = dice.axis(3);
    const Shape shape = with(filled_shape(dice), axis, 1);
    const Operand<T> x(dice, dice.indices(shape, 7));
    const Operand<T> b(dice, dice.indices(thinned(dice, shape), 7));
    const Shape wide = with(shape, axis, dice.one_in(2) ? 2 : 3 + dice.below(9));
    check_assignment<T>(dice, x.view, tabulate(wide, [&](auto at) { return x[at]; }));
    check_assignment<T>(dice, x.view - b.view,
                        tabulate(wide, [&](auto at) { return x[at] - b[at]; }));
    const auto pairs = tabulate(with(shape, axis, 2),
                                [&](auto at) { return x[at] - (at[axis] == 0 ? 0 : b[at]); });
    check_assignment<T>(dice, concat(x.view, x.view - b.view, axis), pairs);
  });
}

BOOST_AUTO_TEST_CASE(a_users_function_sees_each_element_of_a_result_that_repeats_its_input) {
  int calls = 0;
  const auto count = [&calls](float x) {
    ++calls;
    return x;
  };
  const TensorContainer<cpu, 2> column(Shape{500, 1}, 1);
  TensorContainer<cpu, 2> y(Shape{500, 2});
  y = elementwise(count, column);
  BOOST_TEST(calls == 1000);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(triangles_of_formulas_are_read_along_any_axes, T, Widths) {
  for_seeds(200, [](Dice& dice) {
    const Shape shape =
        dice.one_in(4) ? Shape{2, 70 + dice.below(90), 70 + dice.below(90)} : filled_shape(dice);
    const Operand<T> x(dice, dice.indices(shape, 7));
    const Operand<T> b(dice, dice.indices(thinned(dice, shape), 7));
    const index_t diagonal = dice.below(shape[1] + shape[2] + 3) - shape[1] - 1;
    const auto lower = [&](Shape<3> at) { return at[2] <= at[1] + diagonal ? x[at] - b[at] : 0; };
    const auto upper = [&](Shape<3> at) { return at[2] >= at[1] + diagonal ? x[at] - b[at] : 0; };
    check_assignment<T>(dice, tril(x.view - b.view, diagonal), tabulate(shape, lower));
    check_assignment<T>(dice, triu(x.view - b.view, diagonal), tabulate(shape, upper));
    const int axis = dice.axis(3);
    const index_t step = 2 + dice.below(2);
    check_assignment<T>(
        dice, flip(tril(x.view - b.view, diagonal).slice(axis, 0, shape[axis], step), axis),
        tabulate(with(shape, axis, (shape[axis] + step - 1) / step), [&](auto at) {
          return lower(with(at, axis, ((shape[axis] - 1) / step - at[axis]) * step));
        }));
  });
}

BOOST_AUTO_TEST_CASE(take_picks_from_a_reshape_whether_or_not_it_is_a_view) {
  for_seeds(100, [](Dice& dice) {
    const Shape shape = filled_shape(dice);
    const Operand<float> x(dice, dice.indices(shape, 100));
    const Operand<std::int64_t, 1> i(dice, dice.indices(Shape{1 + dice.below(700)}, shape.size()));
    check_assignment<float>(dice, take(reshape(x.view, Shape{-1}), i.view),
                            tabulate(i.plain.shape, [&](auto at) {
                              return x[position_of(static_cast<index_t>(i[at]), shape)];
                            }));
  });
}

using Indices = std::tuple<std::uint8_t, std::int32_t, std::int64_t>;

BOOST_AUTO_TEST_CASE_TEMPLATE(a_histogram_counts_each_valid_index_and_reports_any_other, T,
                              Indices) {
  for_seeds(60, [](Dice& dice) {
    auto labels = dice.indices(Shape{1 + dice.below(3), 1 + dice.below(90)}, 9);
    const bool is_bad = dice.one_in(2);
    const index_t bad = dice.one_in(2) || std::is_unsigned_v<T> ? 9 : -1;
    if (is_bad)
      labels[position_of(dice.below(labels.shape.size()), labels.shape)] = static_cast<double>(bad);
    const Operand<T, 2> indices(dice, labels);
    const auto bins = dice.strided<cpu, std::int32_t>(Plain<1>{Shape{9}});
    if (is_bad) {
      BOOST_CHECK_THROW(take(bins.view, indices.view) += 1, IndexError);
    } else {
      take(bins.view, indices.view) += 1;
    }
    const auto wanted = tabulate(Shape{9}, [&](auto at) {
      return static_cast<double>(std::ranges::count(labels.values, static_cast<double>(at[0])));
    });
    BOOST_TEST(difference(bins.read(), wanted.values) == "");
  });
}

BOOST_AUTO_TEST_SUITE_END()
