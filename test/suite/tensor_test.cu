// Shapes, views, containers, copies, streams, and the errors of each.
#include <sstream>

#include "support/random.hpp"

#if defined(__CUDACC__)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

using namespace gnomon;
using namespace support;

static_assert(std::is_trivially_copyable_v<Tensor<gpu, 3>>);
static_assert(std::is_nothrow_move_constructible_v<TensorContainer<cpu, 2>>);
static_assert(std::is_convertible_v<TensorContainer<cpu, 2>, Tensor<cpu, 2, const float>>);
static_assert(!std::is_convertible_v<Tensor<cpu, 2, const float>, Tensor<cpu, 2>>);

BOOST_AUTO_TEST_SUITE(tensors)

BOOST_AUTO_TEST_CASE(shapes_count_compare_and_print) {
  const Shape shape{65536, 32769};
  BOOST_TEST(shape.size() == 2147549184);
  BOOST_TEST(shape[-1] == 32769);
  BOOST_TEST((shape != Shape{65536, 1}));
  BOOST_TEST(Shape<0>{}.size() == 1);
  std::ostringstream text;
  text << Shape{2, 3} << Shape{};
  BOOST_TEST(text.str() == "(2, 3)()");
  BOOST_TEST(broadcast_to(1.0F, shape).size() == 2147549184);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(views_show_the_right_elements, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{3, 4});
  CHECK_VALUES(a[1], {4, 5, 6, 7});
  CHECK_VALUES(a[-1], {8, 9, 10, 11});
  CHECK_VALUES(a.slice(-1, 1, 4, 2), {1, 3, 5, 7, 9, 11});
  CHECK_VALUES(a.slice(0, -1, -4, -2), {8, 9, 10, 11, 0, 1, 2, 3});
  CHECK_VALUES(a.slice({{1, 3}, {-2, 4}}), {6, 7, 10, 11});
  CHECK_VALUES(a.transpose()[1], {1, 5, 9});
  CHECK_VALUES(a.reshape(Shape{2, -1, 2}).transpose({2, 0, 1})[1], {1, 3, 5, 7, 9, 11});
  CHECK_VALUES(a.slice(1, 0, 4, 2).reshape(Shape{6}), {0, 2, 4, 6, 8, 10});
  BOOST_TEST(a.slice({{2, 3}, {1, 2}}).item() == 9);
  BOOST_TEST(a.transpose().stride(-1) == 4);
  BOOST_TEST(a.slice(0, 1, 2).is_contiguous());
  BOOST_TEST(!a.slice(1, 1, 2).is_contiguous());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(views_that_do_not_exist_are_refused, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{3, 4});
  BOOST_CHECK_EXCEPTION(a.slice(0, 0, 4), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(a[3], ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(a.size(2), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(a.item(), ShapeError, mentions("(3, 4)"));
  BOOST_CHECK_THROW(a.slice(0, 2, 1), ShapeError);
  BOOST_CHECK_THROW(a.slice(0, 0, 1, 0), ShapeError);
  BOOST_CHECK_THROW(a.transpose({0, 0}), ShapeError);
  BOOST_CHECK_THROW(a.reshape(Shape{5, -1}), ShapeError);
  BOOST_CHECK_THROW(a.reshape(Shape{-1, -1}), ShapeError);
  BOOST_CHECK_EXCEPTION(a.transpose().reshape(Shape{12}), ShapeError, mentions("free function"));
  using Matrix = TensorContainer<xpu, 2>;
  using View = Tensor<xpu, 1>;
  BOOST_CHECK_EXCEPTION(Matrix(Shape{2, -1}), ShapeError, names_this_line());
  BOOST_CHECK_THROW(Matrix(Shape{index_t{1} << 40, index_t{1} << 40}), ShapeError);
  BOOST_CHECK_THROW(View(nullptr, Shape{2}), ShapeError);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(assigning_to_a_view_writes_and_rebind_repoints, xpu, Devices) {
  auto a = counting_tensor<xpu>(Shape{2, 2});
  const auto b = counting_tensor<xpu>(Shape{2, 2}, 10);
  a[0] = b[1];
  CHECK_VALUES(a, {12, 13, 2, 3});
  Tensor<xpu, 1> first = a[0];
  Tensor<xpu, 1> second = b[0];
  swap(first, second);
  BOOST_TEST(first.data() == b.data());
  first.rebind(a[1]);
  first = second * 2;
  first -= 4;
  first *= second;
  first /= 2;
  CHECK_VALUES(a, {12, 13, 120, 143});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(containers_keep_their_memory_until_resized, xpu, Devices) {
  const auto source = counting_tensor<xpu>(Shape{2, 3});
  TensorContainer<xpu, 2> a;
  BOOST_CHECK_EXCEPTION(a += source, ShapeError, names_this_line());
  BOOST_CHECK_THROW(a = 1, ShapeError);
  a = source + 1;
  const float* const memory = a.data();
  a = source[1];
  CHECK_VALUES(a, {3, 4, 5, 3, 4, 5});
  BOOST_CHECK_EXCEPTION(a = source.transpose(), ShapeError,
                        mentions("(3, 2) does not broadcast to the destination's (2, 3)"));
  a.resize({3, 2});
  BOOST_TEST(a.data() == memory);

  TensorContainer<xpu, 2> duplicate = a;
  duplicate += 1;
  CHECK_VALUES(a, {3, 4, 5, 3, 4, 5});
  const TensorContainer<xpu, 2> moved = std::move(a);
  BOOST_TEST(moved.data() == memory);
  duplicate = source;
  BOOST_TEST(duplicate.shape() == source.shape());
  CHECK_VALUES(duplicate, counting(6));

  std::vector<TensorContainer<xpu, 2>> list{source, moved};
  list.erase(list.begin());
  CHECK_VALUES(list[0], {3, 4, 5, 3, 4, 5});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_failed_allocation_loses_nothing, xpu, Devices) {
  auto a = counting_tensor<xpu>(Shape{3});
  BOOST_CHECK_EXCEPTION(a.resize({index_t{1} << 50}), OutOfMemory,
                        mentions("4503599627370496 bytes"));
  CHECK_VALUES(a + 1, {1, 2, 3});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(empty_tensors_launch_nothing, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{4, 3});
  for (const index_t at : {0, 2, 4}) {
    BOOST_TEST((x.slice(0, at, at).shape() == Shape{0, 3}));
    BOOST_TEST(activity_of([&] { x.slice(0, at, at) = x[0] + 1; }).launches == 0);
    CHECK_VALUES(sum(x.slice(0, at, at), 0), {0, 0, 0});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_mismatch_is_thrown_by_the_first_call_with_a_line, xpu, Devices) {
  auto y = vector_of<xpu>({1, 2, 3});
  const auto bad = exp(y / vector_of<xpu>({})) + 1;
  BOOST_CHECK_EXCEPTION(y = bad, ShapeError,
                        mentions("operator/: shapes (3) and (0) do not broadcast"));
  BOOST_CHECK_EXCEPTION(y = bad, ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(y += bad, ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION((void)sum(bad), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(bad.shape(), ShapeError, names_this_line());
  CHECK_VALUES(y, {1, 2, 3});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_destination_cannot_repeat_an_element, xpu, Devices) {
  const auto a = counting_tensor<xpu>(Shape{8});
  const Tensor<xpu, 1> still(a.data(), Shape{3}, Shape{0});
  const Tensor<xpu, 2> windows(a.data(), Shape{3, 2}, Shape{1, 1});
  BOOST_CHECK_EXCEPTION(still += 1, ShapeError, names_this_line());
  BOOST_CHECK_THROW(windows = 1, ShapeError);
  CHECK_VALUES(a, counting(8));
  CHECK_VALUES(windows, {0, 1, 1, 2, 2, 3});
  Tensor<xpu, 2>(a.data(), Shape{3, 2}, Shape{2, 3}) = -1;
  CHECK_VALUES(a, {-1, 1, -1, -1, -1, -1, 6, -1});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(copy_takes_any_layout_in_both_directions, xpu, Devices) {
  for_seeds(20, [](Dice& dice) {
    const auto contents = dice.plain(dice.shape<3>());
    const auto from = dice.strided<cpu>(contents);
    const auto middle = dice.strided<xpu, double>(Plain<3>{contents.shape});
    const auto back = dice.strided<cpu>(Plain<3>{contents.shape});
    copy(middle.view, from.view);
    copy(back.view, middle.view);
    BOOST_TEST(difference(middle.read(), contents.values) == "");
    BOOST_TEST(difference(back.read(), contents.values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(ranks_run_from_zero_to_eight, xpu, Devices) {
  TensorContainer<xpu, 0> scalar;
  BOOST_CHECK_THROW(scalar.item(), ShapeError);
  scalar = 3;
  const auto a = counting_tensor<xpu>(Shape{2, 2, 2, 2, 2, 2, 2, 2});
  // Reversing eight axes of extent 2 reverses the bits of each position.
  Values reversed(256);
  for (unsigned i = 0; i < 256; ++i) {
    for (unsigned bit = 0; bit < 8; ++bit) reversed[i] += 3.0 * (((i >> bit) & 1U) << (7 - bit));
  }
  CHECK_VALUES(a.transpose() * scalar, reversed);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(streams_are_ordered_with_each_other, xpu, Devices) {
  const Stream<xpu> first;
  const Stream<xpu> second;
  TensorContainer<xpu, 1> seen(Shape{4}, second);
  {
    TensorContainer<xpu, 1> a(Shape{4000}, 1, first);
    a += cast<float>(arange(4000));
    seen = a.slice(0, 5, 9);
    a = 0;
  }
  const TensorContainer<xpu, 1> reuses_the_memory(Shape{4000}, -1, first);
  first.synchronize();
  CHECK_VALUES(seen, {6, 7, 8, 9});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(containers_inherit_and_keep_their_stream, xpu, Devices) {
  TensorContainer<xpu, 1> result;
  {
    const Stream<xpu> stream;
    TensorContainer<xpu, 1> scoped;
    {
      const StreamScope scope(stream);
      scoped.resize({2});
    }
    scoped = 2;
    result = scoped.slice(0, 0, 2) + 1;
    BOOST_TEST(result.stream().native() == stream.native());
    BOOST_TEST((stream.native() != nullptr) == (std::is_same_v<xpu, gpu>));
    BOOST_TEST(vector_of<xpu>({1}).stream().native() == nullptr);
  }
  result += 1;
  CHECK_VALUES(result, {4, 4});
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(the_host_cannot_touch_a_gpu_element) {
  const auto a = counting_tensor<gpu>(Shape{2, 2});
  BOOST_CHECK_EXCEPTION(a(0, 1), Error, names_this_line());
  BOOST_CHECK_EXCEPTION(a[0][1], Error, mentions("to_cpu"));
}

BOOST_AUTO_TEST_CASE(cuda_types_and_streams_make_views) {
  half halves[] = {half(1.5F), half(-2.0F)};
  const __nv_bfloat16 brains[] = {__nv_bfloat16(3.0F), __nv_bfloat16(0.5F)};
  const Tensor<cpu, 1, float16> view(halves, Shape{2});
  view *= Tensor<cpu, 1, const bfloat16>(brains, Shape{2});
  BOOST_TEST(static_cast<float>(halves[0]) == 4.5F);
  const half converted = view[1];
  BOOST_TEST(static_cast<float>(float16(converted)) == -1.0F);

  cudaStream_t native = nullptr;
  BOOST_TEST_REQUIRE(cudaStreamCreate(&native) == cudaSuccess);
  {
    const TensorContainer<gpu, 1> a(Shape{2}, 5, native);
    BOOST_TEST(a.stream().native() == native);
    CHECK_VALUES(a, {5, 5});
  }
  BOOST_TEST(cudaStreamDestroy(native) == cudaSuccess);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
