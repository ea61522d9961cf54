// The books, the limit, and pinned memory.
#include "runtime/support.hpp"

namespace memory_ops {

/// Leaves `room` bytes for new requests.
template <class xpu>
class Limit {
 public:
  explicit Limit(index_t room) { set_memory_limit<xpu>(memory_stats<xpu>().in_use + room); }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { set_memory_limit<xpu>(no_memory_limit); }
};

}  // namespace memory_ops

using namespace memory_ops;

BOOST_AUTO_TEST_SUITE(memory)

BOOST_AUTO_TEST_CASE_TEMPLATE(the_stats_follow_containers, xpu, Devices) {
  const MemoryStats before = memory_stats<xpu>();
  {
    const TensorContainer<xpu, 2, double> a(Shape{100, 10});
    const MemoryStats during = memory_stats<xpu>();
    BOOST_TEST(during.in_use == before.in_use + 8000);
    BOOST_TEST(during.peak >= during.in_use);
    BOOST_TEST(during.allocations == before.allocations + 1);
  }
  BOOST_TEST(memory_stats<xpu>().in_use == before.in_use);
  BOOST_TEST(before.limit == no_memory_limit);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_steady_loop_lives_off_the_cache, xpu, Devices) {
  auto a = counting_tensor<xpu>(Shape{64, 64});
  const auto step_and_count = [&] {
    a = a.transpose() * 2;
    a.stream().synchronize();
    return memory_stats<xpu>().cached;
  };
  release_cached_memory<xpu>();
  const index_t before = memory_stats<xpu>().cached;
  const index_t after_one = step_and_count();
  BOOST_TEST(after_one >= 64 * 64 * 4);
  for (int step = 0; step < 5; ++step) BOOST_TEST(step_and_count() == after_one);
  release_cached_memory<xpu>();
  BOOST_TEST(memory_stats<xpu>().cached == before);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(past_the_limit_every_tensor_is_intact, xpu, Devices) {
  auto a = counting_tensor<xpu>(Shape{20, 20});
  const float* const data = a.data();
  {
    const Limit<xpu> limit(1000);
    BOOST_CHECK_EXCEPTION(a.resize({30, 30}), OutOfMemory, names_this_line());
    BOOST_CHECK_EXCEPTION(a.resize({30, 30}), OutOfMemory, mentions("3600 bytes were asked"));
    BOOST_CHECK_EXCEPTION(a = a.transpose() * 2, OutOfMemory, mentions("leaves 1000 free"));
    BOOST_TEST((TensorContainer<xpu, 1>(Shape{250}).size() == 250));
  }
  BOOST_TEST(a.data() == data);
  BOOST_TEST((a.shape() == Shape{20, 20}));
  CHECK_VALUES(a, counting(400));
  BOOST_CHECK_THROW(set_memory_limit<xpu>(-1), ShapeError);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_tie_stores_nothing_until_it_has_all_its_memory, xpu, Devices) {
  auto large = vector_of<xpu>(Values(500, 1));
  auto square = counting_tensor<xpu>(Shape{2, 2});
  const auto update = [&] { tie(large, square) = std::tuple(large * 2, square.transpose() * 2); };
  {
    const Limit<xpu> limit(0);
    BOOST_CHECK_THROW(update(), OutOfMemory);
  }
  update();
  CHECK_VALUES(large, Values(500, 2));
  CHECK_VALUES(square, {0, 4, 2, 6});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sizes_that_overflow_are_refused, xpu, Devices) {
  using Cube = TensorContainer<xpu, 3, double>;
  constexpr index_t kSide = index_t{1} << 22;
  BOOST_CHECK_THROW(Cube(Shape{kSide, kSide, kSide}), ShapeError);
  BOOST_CHECK_THROW(Cube(Shape{kSide, kSide, kSide >> 10}), ShapeError);
  const Limit<xpu> limit(1 << 20);
  BOOST_CHECK_THROW(Cube(Shape{kSide, kSide, kSide >> 11}), OutOfMemory);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(asynchronous_copies_end_at_their_event, xpu, Devices) {
  TensorContainer<cpu, 1> host(Shape{2}, pinned<xpu>);
  host.resize({5});
  const auto smaller = vector_of<cpu>({0, 0, 0});
  host = smaller;
  TensorContainer<xpu, 1> there(Shape{3}, Stream<xpu>());
  for (index_t i = 0; i < 3; ++i) host[i] = static_cast<float>(i);
  copy_async(there, host).wait();
  there += 1;
  const Event back = copy_async(host, there);
  while (!back.ready()) {
  }
  BOOST_TEST((host[0] == 1 && host[2] == 3));

  // Pageable memory is safe too, because that copy waits.
  const auto pageable = vector_of<cpu>({0, 0, 0});
  const Event unused = copy_async(pageable, there);
  BOOST_TEST(pageable[2] == 3);
  BOOST_CHECK_EXCEPTION((void)copy_async(host.slice(0, 0, 2), there), ShapeError,
                        names_this_line());
#if defined(__CUDACC__)
  cudaPointerAttributes attributes{};
  BOOST_TEST(cudaPointerGetAttributes(&attributes, host.data()) == cudaSuccess);
  BOOST_TEST((attributes.type == cudaMemoryTypeHost) == (std::is_same_v<xpu, gpu>));
#endif
}

#if defined(__CUDACC__)
BOOST_AUTO_TEST_CASE(pinned_memory_outlives_its_copy_and_the_event_reports_bad_indices) {
  TensorContainer<gpu, 1> there(Shape{2}, Stream<gpu>());
  const auto indices = vector_of<gpu>({0, 5});
  {
    const TensorContainer<cpu, 1> host(Shape{2}, pinned<gpu>);
    host[0] = host[1] = 7;
    const Event dropped = copy_async(there, host);
  }
  CHECK_VALUES(there, {7, 7});
  const TensorContainer<cpu, 1> host(Shape{2}, pinned<gpu>);
  there = take(indices, indices);
  BOOST_CHECK_THROW(copy_async(host, there).wait(), IndexError);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
