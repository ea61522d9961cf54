// The rows of the table of rules for <gnomon/array.hpp> and <gnomon/einsum.hpp>.
#include <gnomon/array.hpp>
#include <gnomon/einsum.hpp>

#include "autograd/table.hpp"

namespace gradients {

BOOST_AUTO_TEST_SUITE(array_rules)

BOOST_AUTO_TEST_CASE_TEMPLATE(of_functions, xpu, Devices) {
  const Shape rows{kBatch, 4};
  // With factors that differ, one rule's error cannot hide another's.
  ROW_X((rows), tan(x / 4) + 2 * asin(x / 4) + 5 * acos(x / 4) + 11 * atan(x) + trunc(x) + rint(x));
  ROW_X((rows), sinh(x) + 2 * cosh(x) + 5 * asinh(x) + 11 * acosh(x + 5) + 23 * atanh(x / 4));
  ROW_X((rows), log2(x + 4) + 2 * log10(x + 4) + 5 * reciprocal(x + 4));
  ROW_XY((rows, rows), atan2(x, y) + 2 * hypot(x, y) + 5 * logaddexp(x, y) + 11 * copysign(x, y));
  ROW_XY((rows, rows), remainder(x * 9, y) + floor_divide(x, y) + 2 * nextafter(x, y));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_shapes_and_products, xpu, Devices) {
  const Shape rows{kBatch, 4};
  const Shape cube{kBatch, 2, 4};
  ROW_X((cube), diagonal(x, 1, 1, 2) * x.at({}, 1, {{}, {}, -2}));
  ROW_X((rows), sliding_window_view(x, 2));
  ROW_X((rows), tril(roll(x, 1, 1)));
  ROW_X((rows), tile(x, 2) * repeat(x, 2, 1));
  ROW_XY((rows, rows), stack(x, y, x, 1));
  ROW_XY((rows, rows), concat(std::vector{x, y, x}, 1));
  ROW_X((rows), diff(cumulative_sum(x * x, {.include_initial = true})) *
                    stddev(x + arange(4), 1, keepdims));
  ROW_X((rows), cumulative_prod(x, {.include_initial = true}));
  ROW_X((rows), masked_select(x, arange(4) % 2));
  ROW_XY((cube, Shape{2, 4, 5}), einsum<"bij,ijk->kb">(x, y));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_running_product_has_a_gradient_at_its_zeros, xpu, Devices) {
  const auto x = variable_of<xpu>({2, 0, 3, 0, 5});
  Tape tape;
  tape.backward(sum(cumulative_prod(x)), x);
  // Of a + ab + abc + abcd + abcde.
  CHECK_VALUES(x.grad(), {1, 2 + 2 * 3, 0, 0, 0});
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace gradients
