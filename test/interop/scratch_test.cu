#include <gnomon/graph.hpp>

#include "interop/support.hpp"

BOOST_AUTO_TEST_SUITE(scratch_hook)

/// Lends one block of a container's memory.
template <class xpu>
struct OneBlock : ScratchAllocator {
  void* allocate(const ScratchRequest& request) override {
    if (throws) throw std::runtime_error("the arena is closed");
    if (request.bytes > 512) return nullptr;
    requests.push_back(request);
    ++held;
    return block();
  }

  void release(void* memory, const ScratchRequest& request) noexcept override {
    if (memory == block() && request.bytes == requests.back().bytes) --held;
  }

  float* block() const { return arena.data() + offset; }

  TensorContainer<xpu, 1> arena = vector_of<xpu>(Values(256, -1));
  std::vector<ScratchRequest> requests;
  int held = 0;
  int offset = 0;
  bool throws = false;
};

template <class xpu>
struct Installed {
  Installed() { set_scratch_allocator<xpu>(allocator); }
  ~Installed() { set_scratch_allocator<xpu>(nullptr); }

  std::shared_ptr<OneBlock<xpu>> allocator = std::make_shared<OneBlock<xpu>>();
};

/// The transpose overlaps its destination, so the result goes through scratch.
template <class xpu>
void turn(const Tensor<xpu, 2>& x) {
  x = x.transpose() * 2.0F + 1.0F;
}

BOOST_AUTO_TEST_CASE_TEMPLATE(scratch_and_nothing_else_comes_from_the_hook, xpu, Devices) {
  const Installed<xpu> hook;
  OneBlock<xpu>& allocator = *hook.allocator;
  const Stream<xpu> stream;
  const StreamScope scope(stream);
  const auto x = counting_tensor<xpu>(Shape{2, 2});
  BOOST_TEST(allocator.requests.empty());

  turn(x);
  CHECK_SAME(stored(x), {1, 5, 3, 7});
  BOOST_TEST_REQUIRE((allocator.requests.size() == 1 && allocator.held == 0));
  const ScratchRequest request = allocator.requests[0];
  constexpr bool kOnGpu = std::is_same_v<xpu, gpu>;
  BOOST_TEST((request.alignment == (kOnGpu ? 256 : 64) && request.bytes == request.alignment));
  BOOST_TEST((request.device == (kOnGpu ? 0 : -1) && request.stream == stream.native()));
  CHECK_SAME(stored(allocator.arena.slice(0, 0, 5)), {1, 5, 3, 7, -1});

  BOOST_TEST((set_scratch_allocator<xpu>(nullptr) == hook.allocator));
  turn(x);
  CHECK_SAME(stored(x), {3, 7, 11, 15});
  BOOST_TEST(allocator.requests.size() == 1U);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_failing_allocator_loses_nothing, xpu, Devices) {
  const Installed<xpu> hook;
  const auto small = counting_tensor<xpu>(Shape{2, 2});
  const auto large = counting_tensor<xpu>(Shape{16, 16});
  const index_t in_use = memory_stats<xpu>().in_use;
  BOOST_CHECK_EXCEPTION(turn(large), OutOfMemory, mentions("allocator refused 1024 bytes"));
  hook.allocator->offset = 1;
  BOOST_CHECK_EXCEPTION(turn(small), Error, mentions("not aligned"));
  hook.allocator->throws = true;
  BOOST_CHECK_EXCEPTION(turn(small), OutOfMemory, mentions("the arena is closed"));
  BOOST_TEST((hook.allocator->held == 0 && memory_stats<xpu>().in_use == in_use));
  CHECK_SAME(stored(small), counting(4));
  CHECK_SAME(stored(large), counting(256));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_graph_keeps_its_block_and_the_allocator, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{2, 2});
  std::weak_ptr<OneBlock<xpu>> lender;
  {
    Graph<xpu> graph;
    {
      const Installed<xpu> hook;
      lender = hook.allocator;
      graph.capture([&] { turn(x); });
      BOOST_CHECK_EXCEPTION(turn(x), Error, mentions("still in use"));
    }
    BOOST_TEST_REQUIRE(!lender.expired());
    BOOST_TEST(lender.lock()->held == 1);
    graph.replay();
    CHECK_SAME(stored(x), {1, 5, 3, 7});
  }
  BOOST_TEST(lender.expired());
}

BOOST_AUTO_TEST_SUITE_END()
