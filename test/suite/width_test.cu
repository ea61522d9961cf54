// Many rows of each width around the sizes at which a GPU changes how its threads share them.
#include "support/random.hpp"

using namespace gnomon;
using namespace support;

namespace width_references {

/// Enough rows for a thread to take several, and a last block that is not full.
constexpr index_t kRows = 4100;

/// Where a matrix begins, and the elements between the end of a row and the next.
struct Placing {
  index_t origin;
  index_t gap;
};
constexpr Placing kPlacings[] = {{0, 0}, {1, 0}, {0, 8}, {3, 5}};

template <class xpu, class T>
Strided<xpu, 2, T> placed(const Plain<2>& contents, Placing placing) {
  const index_t pitch = contents.shape[1] + placing.gap;
  return {contents, {pitch, 1}, placing.origin, placing.origin + contents.shape[0] * pitch};
}

template <int N, class Term>
Plain<N> sums_along(const Plain<N>& x, int axis, const Term& term) {
  Shape<N> shape = x.shape;
  shape[axis] = 1;
  Plain<N> totals{shape};
  for_each_position(x.shape, [&](const Shape<N>& at) { totals[at] += term(x[at]); });
  return totals;
}

template <int N>
Values softmax_along(const Plain<N>& x, int axis) {
  const auto totals = sums_along(x, axis, [](double value) { return std::exp(value); });
  return tabulate(x.shape, [&](Shape<N> at) { return std::exp(x[at]) / totals[at]; }).values;
}

template <class xpu, class T>
void check_rows(Shape<2> shape, Placing placing, double tolerance) {
  BOOST_TEST_CONTEXT(to_string(shape) << " from " << placing.origin << ", gap " << placing.gap) {
    const auto contents = Dice(static_cast<unsigned>(shape[1])).plain(shape);
    const auto x = placed<xpu, T>(contents, placing);
    const auto y = placed<xpu, T>(contents, placing);
    const auto sums = placed<xpu, T>(Plain<2>{Shape{1, shape[0]}}, placing);
    sums.view[0] = sum(x.view, 1);
    const auto same = [](double value) { return value; };
    BOOST_TEST(difference(sums.read(), sums_along(contents, 1, same).values, tolerance) == "");
    Values wanted = softmax_along(contents, 1);
    x.view = softmax(x.view);
    BOOST_TEST(difference(x.read(), wanted, tolerance, 1e-7) == "");
    y.view += softmax(y.view);
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] += contents.values[i];
    BOOST_TEST(difference(y.read(), wanted, tolerance, 1e-6) == "");
  }
}

}  // namespace width_references

using namespace width_references;

BOOST_AUTO_TEST_SUITE(widths)

BOOST_AUTO_TEST_CASE_TEMPLATE(sums_and_softmax_are_right_for_every_width, xpu, Devices) {
  for (const index_t width : {2, 3, 8, 10, 31, 32, 33, 41, 48, 257, 1023}) {
    for (const Placing placing : kPlacings) {
      const Shape shape{width <= 41 ? kRows : 40000 / width, width};
      check_rows<xpu, float>(shape, placing, 1e-5);
      check_rows<xpu, float16>(shape, placing, 1e-3);
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_thread_may_take_several_packs_of_rows, xpu, Devices) {
  check_rows<xpu, float>({210001, 3}, {1, 0}, 1e-5);
  const auto contents = Dice(1).plain(Shape{3, 210000});
  CHECK_VALUES(softmax(tensor_of<xpu>(contents.shape, contents.values), {.axis = 0}),
               softmax_along(contents, 0), 1e-5);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_few_long_rows_are_shared_by_many_blocks, xpu, Devices) {
  for (const Placing placing : {Placing{0, 0}, Placing{1, 0}}) {
    check_rows<xpu, float>({3, 50257}, placing, 1e-5);
    check_rows<xpu, float16>({3, 50257}, placing, 1e-3);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(rows_of_bytes_may_begin_and_end_anywhere_in_a_word, xpu, Devices) {
  for (const Shape<2> shape : {Shape{kRows, 7}, Shape{70, 131}, Shape{3, 4099}}) {
    for (const index_t origin : {0, 1, 2, 3}) {
      const auto contents = Dice(9).indices(shape, 200);
      Plain<2> tops{Shape{shape[0], 1}};
      for_each_position(shape, [&](Shape<2> at) { tops[at] = std::max(tops[at], contents[at]); });
      const auto x = placed<xpu, std::uint8_t>(contents, {origin, 0});
      x.view = max(x.view, 1, keepdims) - x.view;
      const auto wanted = tabulate(shape, [&](Shape<2> at) { return tops[at] - contents[at]; });
      BOOST_TEST(difference(x.read(), wanted.values) == "");
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_thread_may_take_any_number_of_records, xpu, Devices) {
  for (const index_t points : {1366, 1371, 4099, 140003}) {
    const auto p = Dice(3).plain(Shape{points, 3});
    const auto m = Dice(4).plain(Shape{3, 3});
    const auto wanted = tabulate(p.shape, [&](Shape<2> at) {
      double total = p[at];
      for (index_t k = 0; k < 3; ++k) total += p[Shape{at[0], k}] * m[Shape{at[1], k}];
      return total;
    });
    const auto y = placed<xpu, float>(p, {3, 5});
    const auto x = tensor_of<xpu>(p.shape, p.values);
    y.view += sum(expand_dims(x, 1) * tensor_of<xpu>(m.shape, m.values), 2);
    BOOST_TEST(difference(y.read(), wanted.values, 1e-6) == "");
    const auto z = placed<xpu, float>(p, {1, 0});
    z.view += sum(expand_dims(x, 1) * tensor_of<xpu>(m.shape, m.values), 2);
    BOOST_TEST(difference(z.read(), wanted.values, 1e-6) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(windows_that_overlap_are_summed_where_they_lie, xpu, Devices) {
  const auto signal = Dice(5).plain(Shape{13100});
  const auto x = tensor_of<xpu>(signal.shape, signal.values);
  for (const index_t taps : {2, 16, 45}) {
    const Shape shape{13001, taps};
    const auto windows = tabulate(shape, [&](Shape<2> at) { return signal[Shape{at[0] + at[1]}]; });
    CHECK_VALUES(sum(Tensor<xpu, 2>(x.data(), shape, {1, 1}), 1),
                 sums_along(windows, 1, [](double value) { return value; }).values, 1e-6);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(nothing_past_the_end_of_an_odd_row_counts, xpu, Devices) {
  for (const index_t width : {37, 259}) {
    const auto contents = Dice(6).plain(Shape{40, width});
    const auto x = placed<xpu, float>(contents, {1, 0});
    CHECK_VALUES(sum(cos(x.view), 1),
                 sums_along(contents, 1, [](double value) { return std::cos(value); }).values, 1e-5,
                 1e-5);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_row_of_a_masked_softmax_has_its_own_length, xpu, Devices) {
  for (const index_t width : {3, 37, 260}) {
    const Shape shape{width == 3 ? kRows : 50, width};
    const auto contents = Dice(7).plain(shape);
    auto lengths = Dice(8).indices(Shape{shape[0]}, width);
    for (double& length : lengths.values) ++length;
    const auto masked = tabulate(shape, [&](Shape<2> at) {
      return static_cast<double>(at[1]) < lengths[Shape{at[0]}] ? contents[at] : -kInf;
    });
    const auto x = tensor_of<xpu>(shape, contents.values);
    const auto check = [&] {
      const auto given = tensor_of<xpu, std::int32_t>(lengths.shape, lengths.values);
      CHECK_VALUES(softmax(sequence_mask(x, given, {.value = -kInf, .time_axis = 1})),
                   softmax_along(masked, 1), 1e-5);
    };
    check();
    lengths.values.back() = static_cast<double>(width + 1);
    BOOST_CHECK_THROW(check(), IndexError);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(columns_are_right_at_any_pitch_and_alignment, xpu, Devices) {
  for (const Shape<2> shape : {Shape{5, kRows}, Shape{31, kRows + 1}, Shape{63, 1023}}) {
    for (const Placing placing : kPlacings) {
      const auto contents = Dice(2).plain(shape);
      const auto x = placed<xpu, float>(contents, placing);
      x.view = softmax(x.view, {.axis = 0});
      BOOST_TEST(difference(x.read(), softmax_along(contents, 0), 1e-5) == "");
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(short_rows_may_lie_along_several_axes, xpu, Devices) {
  for_seeds(24, [](Dice& dice) {
    const Shape shape{2 + dice.below(4), index_t{16} << dice.below(3), 2 + dice.below(70)};
    const auto contents = dice.plain(shape);
    const auto x = dice.strided<xpu>(contents);
    const auto y = dice.strided<xpu>(Plain<3>{shape});
    y.view = softmax(x.view);
    BOOST_TEST(difference(y.read(), softmax_along(contents, 2), 1e-5) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_stored_reduction_is_broadcast_over_any_layout, xpu, Devices) {
  for_seeds(24, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<3>(30000));
    const auto same = [](double value) { return value; };
    const auto planes = sums_along(sums_along(contents, 0, same), 2, same);
    const auto x = dice.strided<xpu>(contents);
    const auto y = dice.strided<xpu>(contents);
    y.view += x.view - sum(x.view, {0, 2}, keepdims);
    const auto wanted =
        tabulate(contents.shape, [&](Shape<3> at) { return 2 * contents[at] - planes[at]; });
    BOOST_TEST(difference(y.read(), wanted.values) == "");
  });
}

BOOST_AUTO_TEST_SUITE_END()
