#include <array>
#include <span>

#include "interop/support.hpp"

BOOST_AUTO_TEST_SUITE(foreign_views)

BOOST_AUTO_TEST_CASE(standard_containers_are_viewed_in_place) {
  std::vector<float> vector{0, 1, 2, 3, 4, 5};
  const Tensor<cpu, 2> matrix = view_of(vector).reshape(Shape{2, 3});
  matrix(1, 0) = 30;
  BOOST_TEST(vector[3] == 30);

  const Tensor<cpu, 1> middle = view_of(std::span(vector).subspan(1, 4));
  BOOST_TEST((middle.data() == &vector[1] && middle.shape() == Shape{4}));

  std::array<std::int32_t, 2> array{7, 8};
  double plain[3] = {1, 2, 3};
  BOOST_TEST(view_of(array)[1] == 8);
  BOOST_TEST((view_of(plain).data() == plain && view_of(plain).size() == 3));

  const std::vector<float> none;
  BOOST_TEST(view_of(none).size() == 0);
  static_assert(std::is_same_v<decltype(view_of(none)), Tensor<cpu, 1, const float>>);
  static_assert(std::is_same_v<decltype(view_of(std::span(none))), Tensor<cpu, 1, const float>>);
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(a_view_on_the_gpu_needs_memory_that_it_can_reach) {
  const Stream<gpu> stream;
  const auto on_device = vector_of<gpu>({1, 2, 3});
  const Tensor<gpu, 1> view = view_of<gpu>(std::span(on_device.data() + 1, 2), stream);
  CHECK_SAME(stored(view), {2, 3});
  BOOST_TEST(view.stream().native() == stream.native());

  const TensorContainer<cpu, 1> locked(Shape{3}, pinned<gpu>);
  BOOST_TEST(view_of<gpu>(std::span(locked.data(), 3)).data() == locked.data());

  std::vector<float> pageable(3);
  BOOST_CHECK_EXCEPTION((void)view_of<gpu>(pageable), Error, mentions("not device, managed or"));
  BOOST_CHECK_EXCEPTION((void)view_of<gpu>(pageable), Error, names_this_line());
}
#endif

BOOST_AUTO_TEST_SUITE_END()
