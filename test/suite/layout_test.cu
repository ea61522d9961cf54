// The paths that depend on layout: tiles, staged rows, overlapping packs and short assignments.
#include "support/random.hpp"

using namespace gnomon;
using namespace support;

namespace layout_checks {

template <class xpu, class T>
void check_transposes() {
  for_seeds(24, [](Dice& dice) {
    const Shape shape{1 + dice.below(3), 1 + dice.below(100), 1 + dice.below(100)};
    const auto contents = dice.indices(shape, 60);
    const auto old = dice.indices(Shape{shape[0], shape[2], shape[1]}, 60);
    const auto x = tensor_of<xpu, T>(shape, contents.values);
    const auto y = dice.strided<xpu, T>(old);
    y.view += x.transpose({0, 2, 1});
    const auto wanted =
        tabulate(old.shape, [&](auto at) { return old[at] + contents[{at[0], at[2], at[1]}]; });
    BOOST_TEST(difference(y.read(), wanted.values) == "");
  });
}

}  // namespace layout_checks

using namespace layout_checks;

BOOST_AUTO_TEST_SUITE(layouts)

BOOST_AUTO_TEST_CASE_TEMPLATE(elements_of_every_size_are_transposed, xpu, Devices) {
  check_transposes<xpu, float>();
  check_transposes<xpu, double>();
  check_transposes<xpu, float16>();
  check_transposes<xpu, std::uint8_t>();
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_transpose_many_tiles_wide_visits_each_once, xpu, Devices) {
  const Shape shape{2, 1100, 70};
  const auto x = counting_tensor<xpu>(shape);
  const auto y = counting_tensor<xpu>(Shape{2, 70, 1100});
  y += x.transpose({0, 2, 1});
  CHECK_VALUES(y, tabulate(y.shape(), [](auto at) {
                    return static_cast<double>(at[0] * 154000 + at[1] * 1101 + at[2] * 71);
                  }).values);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(rows_of_any_length_are_written_added_or_replaced, xpu, Devices) {
  for_seeds(90, [](Dice& dice) {
    const Shape shape{1 + dice.below(150), 1 + dice.below(dice.one_in(3) ? 300 : 30)};
    const auto first = dice.plain(shape);
    const auto second = dice.plain(shape);
    const auto bias = dice.plain(Shape{1, shape[1]});
    Plain<2> totals{Shape{shape[0], 1}};
    for_each_position(shape, [&](auto at) { totals[at] += first[at] + bias[at]; });
    const auto x = dice.strided<xpu>(first);
    const auto z = dice.strided<xpu>(second);
    const auto b = dice.strided<xpu>(bias);
    const auto y = dice.strided<xpu>(first);
    const bool adds = dice.one_in(2);
    const auto& destination = dice.one_in(3) ? x : y;
    assign(destination.view, adds ? kAddTo : kWriteTo, z.view - sum(x.view + b.view, 1, keepdims));
    const auto wanted =
        tabulate(shape, [&](auto at) { return (adds ? first[at] : 0) + second[at] - totals[at]; });
    BOOST_TEST(difference(destination.read(), wanted.values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_vector_of_any_length_and_alignment_is_updated_once, xpu, Devices) {
  for (const index_t length : {1, 7, 8, 9, 16, 17, 255, 256, 515, 1024, 1025, 1100}) {
    for (index_t shift = 0; shift < 17; shift += 1 + shift) {
      BOOST_TEST_CONTEXT("length " << length << ", shift " << shift) {
        const Plain<1> contents{Shape{length}, counting(length)};
        const Strided<xpu, 1, float> x(contents, Shape{1}, shift, length + 40);
        const Strided<xpu, 1, float> y(contents, Shape{1}, 16 + shift / 2, length + 40);
        y.view = x.view + 1;
        BOOST_TEST(difference(y.read(), counting(length, 1)) == "");
        y.view = y.view + 1;
        y.view += 1;
        BOOST_TEST(difference(y.read(), counting(length, 3)) == "");
        x.view.slice(0, 1, length) = x.view.slice(0, 0, length - 1) + 1;
        BOOST_TEST(difference(x.read(), contents.values) == "");
        x.view.slice(0, 1, length) = x.view.slice(0, 0, length - 1) + 2;
        Values moved = counting(length, 1);
        moved[0] = 0;
        BOOST_TEST(difference(x.read(), moved) == "");
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_padded_axis_can_be_split_into_rows, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{56}, 1);
  const auto bias = counting_tensor<xpu>(Shape{20});
  const auto wanted = tabulate(Shape{3, 20}, [](auto at) {
    return static_cast<double>(std::clamp<index_t>(at[0] * 20 + at[1] - 1, 1, 56) + at[1]);
  });
  CHECK_VALUES(reshape(pad(x, {{2, 2}}, {.mode = PadMode::edge}), wanted.shape) + bias,
               wanted.values);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(empty_pads_leave_the_other_results_of_a_tie_alone, xpu, Devices) {
  const TensorContainer<xpu, 2> none(Shape{0, 4});
  const TensorContainer<xpu, 2> wider(Shape{0, 6});
  const auto y = counting_tensor<xpu>(Shape{3});
  const PadOptions wrap{.mode = PadMode::wrap};
  tie(wider, none, y) =
      std::tuple(pad(none, {{0, 0}, {1, 1}}, wrap), pad_grad(wider, {{0, 0}, {1, 1}}, wrap), y + 1);
  CHECK_VALUES(y, {1, 2, 3});
}

BOOST_AUTO_TEST_SUITE_END()
