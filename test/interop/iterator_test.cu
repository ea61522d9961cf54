#include <algorithm>
#include <numeric>

#include "interop/support.hpp"

BOOST_AUTO_TEST_SUITE(iterators)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_formula_is_read_without_a_launch_or_memory, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 3});
  const auto counted = activity_of([&] { BOOST_TEST(elements_of(x * 0.5F + 1.0F).size() == 6); });
  BOOST_TEST((counted.launches == 0 && counted.allocations == 0));
  CHECK_SAME(read_in_kernel<xpu>(elements_of(x * 0.5F + 1.0F)), {1, 1.5, 2, 2.5, 3, 3.5});
  CHECK_SAME(read_in_kernel<xpu>(elements_of(flip(x, 1) * 2.0F + 0.0F)), {4, 2, 0, 10, 8, 6});
  CHECK_SAME(read_in_kernel<xpu>(elements_of(x.slice(0, 1, 1) * 0.5F + 1.0F)), {});

  const auto owning = elements_of(counting_tensor<xpu>(Shape{1, 2}) * 3.0F + 1.0F);
  CHECK_SAME(read_in_kernel<xpu>(owning), {1, 4});
}

BOOST_AUTO_TEST_CASE(standard_algorithms_take_the_iterators) {
  const auto x = counting_tensor<cpu>(Shape{3, 4});
  const float shift = 1;
  int calls = 0;
  const auto counted = [shift, &calls](float value) { return ++calls, value * value + shift; };
  const auto squares = elements_of(elementwise(counted, x));
  static_assert(std::ranges::random_access_range<decltype(squares)>);
  static_assert(std::ranges::sized_range<decltype(squares)>);
  BOOST_TEST((std::lower_bound(squares.begin(), squares.end(), 50.0F) - squares.begin() == 7));
  BOOST_TEST(calls <= 4);
  BOOST_TEST(std::accumulate(squares.begin(), squares.end(), 0.0F) == 518);
  BOOST_TEST(*std::make_reverse_iterator(squares.end()) == 122);

  auto at = squares.begin();
  BOOST_TEST(*at++ == 1);
  BOOST_TEST(*at-- == 2);
  BOOST_TEST(*(2 + at) == 5);
  BOOST_TEST((at < at + 1 && at <= at + 0 && at + 1 > at && at >= at + 0 && at != at + 1));

  const auto corner = elements_of(x.slice(1, 0, 2));
  std::sort(corner.begin(), corner.end(), std::greater<>());
  CHECK_SAME(stored(x), {9, 8, 2, 3, 5, 4, 6, 7, 1, 0, 10, 11});
}

BOOST_AUTO_TEST_CASE(positions_pass_32_bits) {
  const index_t side = 100'000;
  const auto table = elements_of(expand_dims(arange(side), 1) * 1'000'000 + arange(side));
  BOOST_TEST((table.end() - table.begin() == side * side));
  BOOST_TEST(table.begin()[99'998 * side + 7] == 99'998'000'007);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_bad_index_is_reported, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{3}, 10);
  const auto indices = vector_of<xpu>({2, 0, 7});
  CHECK_SAME(read_in_kernel<xpu>(elements_of(take(x, indices.slice(0, 0, 2)))), {12, 10});
  BOOST_CHECK_EXCEPTION(read_in_kernel<xpu>(elements_of(take(x, indices))), IndexError,
                        mentions("7 at (2)"));
  BOOST_CHECK_EXCEPTION((void)elements_of(x + x.slice(0, 0, 2)), ShapeError, names_this_line());
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(the_readers_stream_is_ordered_with_the_tensors) {
  const Stream<gpu> writer;
  const Stream<gpu> reader;
  const auto x = counting_tensor<gpu>(Shape{2, 3});
  const TensorContainer<gpu, 2> y(x.shape(), writer);
  const TensorContainer<gpu, 1, double> out(Shape{6}, reader);
  y = x * 2.0F + 0.0F;
  {
    const auto range = elements_of(y * 0.5F + 1.0F, reader);
    Kernel<read_range, gpu>::Launch(reader, 6, out.data(), range.begin());
    BOOST_CHECK_EXCEPTION((void)*range.begin(), Error, mentions("the host cannot read"));
  }
  y = x * 0.0F + 0.0F;
  writer.synchronize();
  CHECK_SAME(stored(out), {1, 2, 3, 4, 5, 6});
}
#endif

BOOST_AUTO_TEST_SUITE_END()
