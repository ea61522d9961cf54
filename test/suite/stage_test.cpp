// Formulas that the CPU cuts into stages, composed and on random layouts, against plain loops.
#include <complex>

#include "support/random.hpp"
#include "support/threads.hpp"

using namespace gnomon;
using namespace support;

namespace {

/// A tensor with a random layout, beside its values.
template <class T, int N = 3>
struct Operand {
  Operand(Dice& dice, Plain<N> contents)
      : plain(std::move(contents)), memory(dice.strided<cpu, T>(plain)), view(memory.view) {}

  double operator[](const Shape<N>& at) const { return plain[at]; }

  Plain<N> plain;
  Strided<cpu, N, T> memory;
  Tensor<cpu, N, T> view;
};

/// Some of its axes have one position, and so are broadcast.
template <int N>
Shape<N> thinned(Dice& dice, Shape<N> shape) {
  for (int axis = 0; axis < N; ++axis) {
    if (dice.one_in(3)) shape[axis] = 1;
  }
  return shape;
}

Shape<3> filled_shape(Dice& dice) {
  Shape<3> shape = dice.shape<3>(6000);
  for (int axis = 0; axis < 3; ++axis) shape[axis] = std::max<index_t>(shape[axis], 1);
  return shape;
}

template <int N>
Shape<N> with(Shape<N> shape, int axis, index_t value) {
  shape[axis] = value;
  return shape;
}

/// Assigns the formula to a destination with a random layout.
template <class T, class E, int N>
void check(Dice& dice, const E& formula, const Plain<N>& wanted, double tolerance = 0) {
  const auto y = dice.strided<cpu, T>(Plain<N>{wanted.shape});
  y.view = formula;
  BOOST_TEST(difference(y.read(), wanted.values, tolerance, tolerance) == "");
}

template <int N, class Term>
Plain<N> sums_along(const Shape<N>& shape, int axis, const Term& term) {
  Plain<N> sums{with(shape, axis, 1)};
  for_each_position(shape, [&](const Shape<N>& at) { sums[at] += term(at); });
  return sums;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(stages)

using Types = std::tuple<float, std::uint8_t>;

BOOST_AUTO_TEST_CASE(costly_parts_may_be_broadcast_or_repeated) {
  for_seeds(120, [](Dice& dice) {
    const Shape shape = dice.shape<3>(6000);
    const Operand<float> x(dice, dice.plain(shape));
    const Operand<double> b(dice, dice.plain(thinned(dice, shape)));
    const Operand<float16> c(dice, dice.plain(thinned(dice, shape)));
    const auto t = tanh(c.view + x.view);
    check<double>(dice, exp(b.view) * t + t * t,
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
    check<float>(dice, first * 2 + second,
                 tabulate(shape, [&](auto at) { return first_at(at) * 2 + second_at(at); }), 1e-5);
    const auto firsts = sums_along(shape, axis, first_at);
    const auto seconds = sums_along(shape, second_axis, second_at);
    check<float>(dice, sum(first, axis, keepdims) * x.view - sum(second, second_axis, keepdims),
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
    check<T>(dice, take(x.view + b.view, i.view, {.axis = axis}) * c.view,
             tabulate(taken, [&](auto at) { return (x[source(at)] + b[source(at)]) * c[at]; }));
    const int summed = dice.axis(3);
    check<double>(dice, sum(take(x.view, i.view, {.axis = axis}) * c.view, summed, keepdims),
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
    check<T>(dice, 2 * pad(x.view * b.view, {{above, 1}, {left, 2}}, options),
             tabulate(Shape{shape[0], shape[1] + above + 1, shape[2] + left + 2},
                      [&](auto at) { return 2 * x[source(at)] * b[source(at)]; }));
    const auto padded = pad(x.view, {{above, 1}, {left, 2}}, options);
    const auto shifted = [&](index_t i, index_t j) {
      return slice(padded, {{i, shape[1] + i}, {j, shape[2] + j}});
    };
    check<T>(dice, shifted(0, 1) * shifted(1, 2) + b.view, tabulate(shape, [&](auto at) {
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
    check<T>(dice, both + 1, wanted);
    wanted.shape = {joined[2], joined[0], joined[1]};
    check<T>(dice, reshape(both, wanted.shape) + 1, wanted);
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
      if (round == 2) check<T>(dice, formula, wanted);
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
    check<float>(dice, product, tabulate(shape, part_at));
    const index_t begin = dice.below(2);
    check<float>(dice, slice(product, 1, begin, shape[1]),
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
    check<float>(dice, pool(x.view + b.view, {high, wide}) + 1, wanted);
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
    check<double>(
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
    check<float>(dice, where(is_below, x.view, 9) + one_hot(labels.view, shape[2]),
                 tabulate(shape, [&](auto at) {
                   return (at[2] <= at[1] ? x[at] : 9) +
                          (labels[{at[0], at[1]}] == static_cast<double>(at[2]) ? 1 : 0);
                 }));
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
      check<float>(dice, where(how(left, right), 1.0F, 2.0F), tabulate(shape, [&](auto at) {
                     return how(at[1] * slope, 3 * at[0] - shift) ? 1 : 2;
                   }));
    };
    compare([](const auto& a, const auto& b) { return a < b; });
    compare([](const auto& a, const auto& b) { return a == b; });
    compare([](const auto& a, const auto& b) { return a - b >= -7 && b != a; });
    compare([](const auto& a, const auto& b) { return (a - b) * (a - b) > 50; });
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
    check<T>(dice, take(x, picks.view), picked(false));
    check<T>(dice, take(flip(x, 1), picks.view), picked(true));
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

BOOST_AUTO_TEST_SUITE_END()
