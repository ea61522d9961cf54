// ranks cpu|gpu SCENARIO: one rank of a job that `check` starts and watches.
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <gnomon/autograd.hpp>
#include <gnomon/distributed.hpp>
#include <gnomon/graph.hpp>

using namespace gnomon;

#if defined(GNOMON_TEST_MANUAL)
#include GNOMON_TEST_MANUAL
#endif

namespace {

void expect(bool holds, SourceLocation caller = SourceLocation::current()) {
  if (!holds) throw Error("this does not hold", caller);
}

/// Returns the message, which must name the rank.
template <class Failure, class Body>
std::string expect_error(const Communicator& world, const Body& body, std::string_view words,
                         SourceLocation caller = SourceLocation::current()) {
  try {
    body();
  } catch (const Failure& error) {
    std::string message = error.what();
    const std::string start = "ranks.cu:" + std::to_string(error.where().line()) + ": rank " +
                              std::to_string(world.rank()) + ": ";
    if (message.find(start) != message.npos && message.find(words) != message.npos) return message;
    throw Error("the message is: " + message, caller);
  }
  throw Error("nothing was thrown", caller);
}

/// Element i is `value(i)`. Copies fill and read the tensors, since each assignment is slow to
/// compile.
template <class xpu, class T = float, class Value>
TensorContainer<xpu, 1, T> made(index_t count, const Value& value,
                                const Stream<xpu>& stream = nullptr) {
  TensorContainer<cpu, 1, T> host(Shape{count});
  for (index_t i = 0; i < count; ++i) host[i] = static_cast<T>(value(i));
  if constexpr (std::is_same_v<xpu, cpu>) {
    return host;
  } else {
    TensorContainer<xpu, 1, T> tensor(host.shape(), stream);
    detail::transfer(tensor, host, {"made", {}});
    return tensor;
  }
}

template <class xpu, int N, class T, class Value>
void expect_values(const Tensor<xpu, N, T>& tensor, const Value& value,
                   SourceLocation caller = SourceLocation::current()) {
  const TensorContainer<cpu, N, T> host(tensor.shape());
  if constexpr (std::is_same_v<xpu, gpu>) detail::transfer(host, tensor, {"expect_values", caller});
  const T* const elements = std::is_same_v<xpu, gpu> ? host.data() : tensor.data();
  for (index_t i = 0; i < tensor.size(); ++i) {
    const auto found = static_cast<double>(elements[i]);
    const auto expected = static_cast<double>(value(i));
    if (found == expected || (std::isnan(found) && std::isnan(expected))) continue;
    throw Error(detail::text_of("element ", i, " is ", found, " and not ", expected), caller);
  }
}

// Up to 4 ranks keep every sum exact in every type. With a power of two, the means are exact too.
template <class xpu, class T>
void reduces(Communicator& world) {
  const int rank = world.rank();
  const int size = world.size();
  const int least = std::is_unsigned_v<T> ? 0 : -6;
  const auto reduced = [&](ReduceOp op) {
    auto tensor = made<xpu, T>(11, [&](index_t i) { return least + i + (i + rank) % size; });
    world.all_reduce(tensor, op);
    return tensor;
  };
  expect_values(reduced(ReduceOp::sum),
                [&](index_t i) { return (least + i) * size + size * (size - 1) / 2; });
  expect_values(reduced(ReduceOp::max), [&](index_t i) { return least + i + size - 1; });
  expect_values(reduced(ReduceOp::min), [&](index_t i) { return least + i; });
  if (!detail::kFloating<T>) {
    expect_error<ShapeError>(world, [&] { reduced(ReduceOp::mean); }, "needs floating elements");
    return;
  }
  expect_values(reduced(ReduceOp::mean),
                [&](index_t i) { return static_cast<double>(least + i) + (size - 1) / 2.0; });
  for (const ReduceOp op : {ReduceOp::max, ReduceOp::min}) {
    const auto tensor = made<xpu, T>(5, [&](index_t i) { return i == rank ? NAN : 1; });
    world.all_reduce(tensor, op);
    expect_values(tensor, [&](index_t i) { return i < size ? NAN : 1; });
  }
}

template <class xpu>
void reduces_every_type(Communicator& world) {
  reduces<xpu, float>(world);
  reduces<xpu, double>(world);
  reduces<xpu, float16>(world);
  reduces<xpu, bfloat16>(world);
  reduces<xpu, std::int8_t>(world);
  reduces<xpu, std::uint8_t>(world);
  reduces<xpu, std::int32_t>(world);
  reduces<xpu, std::int64_t>(world);
  reduces<xpu, std::int16_t>(world);
  reduces<xpu, std::uint32_t>(world);
  reduces<xpu, std::uint64_t>(world);
  const auto flags = made<xpu, bool>(5, [&](index_t i) { return i == world.rank(); });
  expect_error<ShapeError>(world, [&] { world.all_reduce(flags); }, "bool has no sum");
  world.all_reduce(flags, ReduceOp::max);
  expect_values(flags, [&](index_t i) { return i < world.size(); });
}

template <class xpu>
void moves_any_layout(Communicator& world) {
  const index_t size = world.size();
  const index_t last = size - 1;
  const auto own = [&](index_t i) { return index_t{100} * world.rank() + i; };
  const auto total = [&](index_t i) { return 100 * size * last / 2 + size * i; };
  // Columns 0, 2 and 4 of (4, 6), transposed.
  const auto strided = [](const Tensor<xpu, 1>& flat) {
    return flat.reshape(Shape{4, 6}).slice(1, 0, 6, 2).transpose();
  };
  const Stream<xpu> stream;
  auto tensor = made<xpu>(24, own, stream);
  const auto all = world.all_gather(strided(tensor));
  expect(all.shape() == Shape{size, 3, 4} && all.stream().native() == stream.native());
  expect_values(all, [](index_t i) { return i / 12 * 100 + i % 4 * 6 + i % 12 / 4 * 2; });
  expect_values(world.all_gather(tensor), [](index_t i) { return i / 24 * 100 + i % 24; });
  const Tensor<xpu, 0, const float> scalar(tensor.data() + 5, Shape<0>{}, stream);
  expect_values(world.all_gather(scalar), [](index_t i) { return i * 100 + 5; });

  world.all_reduce(strided(tensor));
  expect_values(tensor, [&](index_t i) { return i % 2 == 0 ? total(i) : own(i); });
  tensor = made<xpu>(24, own, stream);
  world.broadcast(strided(tensor), world.size() - 1);
  expect_values(tensor, [&](index_t i) { return i % 2 == 0 ? 100 * last + i : own(i); });
  tensor = made<xpu>(24, own, stream);
  world.broadcast(tensor);
  expect_values(tensor, [](index_t i) { return i; });

  // It follows the work on its stream, and precedes what comes next.
  tensor += 1;
  world.all_reduce(tensor);
  tensor += 1;
  expect_values(tensor, [&](index_t i) { return size * (i + 1) + 1; });

  const auto empty = tensor.slice(0, 0, 0);
  world.all_reduce(empty);
  world.broadcast(empty);
  expect(world.all_gather(empty).shape() == Shape{size, 0});
}

template <class xpu>
void shares_parameters(Communicator& world) {
  const auto own = [&](index_t i) { return i + index_t{10} * world.rank(); };
  const Variable<xpu, 1> w = made<xpu>(3, own);
  const Variable<xpu, 1, double> b = made<xpu, double>(2, own);
  const Parameters<xpu> parameters{{"w", w}, {"b", b}};
  w.grad() += world.rank() + 1;
  b.grad() += 1;
  world.all_reduce(parameters);
  expect_values(w.grad(), [&](index_t /*i*/) { return world.size() * (world.size() + 1) / 2; });
  expect_values(b.grad(), [&](index_t /*i*/) { return world.size(); });
  world.broadcast(parameters.state());
  expect_values(w.value(), [](index_t i) { return i; });
  expect_values(b.value(), [](index_t i) { return i; });
  expect_error<Error>(world, [&] { world.broadcast({{"seven", 7}}); }, "const or a temporary");
}

template <class xpu>
void refuses_bad_calls(Communicator& world) {
  const auto one = [](index_t /*i*/) { return 1; };
  const auto x = made<xpu>(6, one);
  expect_error<ShapeError>(world, [&] { world.broadcast(x, world.size()); }, "is not among");
  expect_error<ShapeError>(world, [&] { world.broadcast(x, -1); }, "root -1");
  expect_error<ShapeError>(world, [&] { world.all_reduce(TensorContainer<xpu, 1>()); }, "no shape");
  const Tensor<xpu, 1> repeated(x.data(), Shape{3}, Shape{0});
  expect_error<ShapeError>(world, [&] { world.all_reduce(repeated); }, "repeats an element");
  expect_error<Error>(world, [&] { Graph<xpu>([&] { world.all_reduce(x); }); }, "Graph");
  expect_error<ShapeError>(world, [&] { return x.reshape(Shape{4}); }, "reshape");
  if (world.size() == 1) return;

  // Only the last rank differs, and every rank must learn of it.
  const bool differs = world.rank() == world.size() - 1;
  const std::string message = expect_error<ShapeError>(
      world, [&] { world.all_reduce(x.reshape(differs ? Shape{3, 2} : Shape{2, 3})); }, "(3, 2)");
  expect(message.find("(2, 3)") != message.npos);
  expect(message.find(detail::text_of("and rank ", differs ? 0 : world.size() - 1)) !=
         message.npos);
  expect_error<ShapeError>(
      world, [&] { return world.all_gather(x.slice(0, 0, differs ? 0 : 6)); }, "float (0)");
  const auto whole = made<xpu, std::int32_t>(6, one);
  expect_error<ShapeError>(
      world, [&] { differs ? world.broadcast(whole) : world.broadcast(x); }, "int32_t");
  expect_error<ShapeError>(world, [&] { world.broadcast(x, differs ? 1 : 0); }, "from rank 1");
  expect_error<ShapeError>(
      world, [&] { world.all_reduce(x, differs ? ReduceOp::max : ReduceOp::sum); }, "(max)");
  expect_error<Error>(world, [&] { differs ? world.barrier() : world.all_reduce(x); }, "barrier");
  expect_values(x, one);
  world.all_reduce(x);
  expect_values(x, [&](index_t /*i*/) { return world.size(); });
}

void barrier_waits_for_the_last(Communicator& world) {
  if (world.rank() == 0) usleep(100'000);
  std::int64_t last_arrival = detail::steady_nanoseconds();
  world.barrier();
  const std::int64_t departure = detail::steady_nanoseconds();
  world.all_reduce(Tensor<cpu, 0, std::int64_t>(&last_arrival, Shape<0>{}), ReduceOp::max);
  expect(departure >= last_arrival);
}

template <class xpu>
void agrees_on_interrupts(Communicator& world) {
  const bool is_last = world.rank() == world.size() - 1;
  const auto steps = made<xpu>(1, [](index_t /*i*/) { return 0; });
  const auto x = made<xpu>(1, [](index_t /*i*/) { return 1; });
  const auto cause = [&] {
    try {
      world.all_reduce(x, ReduceOp::mean);
    } catch (const Interrupted& interrupted) {
      return interrupted.signal();
    }
    return -1;
  };
  {
    const SharedInterruptScope interrupts(world);
    expect_error<Error>(world, [&] { SharedInterruptScope{world}; }, "has one already");
    for (int step = 0; step < 10 && cause() == -1; ++step) {
      if (is_last && step == 3) std::raise(SIGUSR1);
      steps += 1;
    }
    expect_values(steps, [](index_t /*i*/) { return 4; });
    // The same signal reaches the others late.
    if (!is_last) std::raise(SIGUSR1);
    expect(cause() == -1);

    if (world.rank() == 0) std::raise(SIGTERM);
    if (is_last) {
      const NoInterruptScope whole;
      expect(cause() == -1);
    } else {
      expect(cause() == -1);
    }
    expect(cause() == SIGTERM);
    expect(cause() == -1);
  }
  {
    const auto handler = std::signal(SIGUSR1, SIG_IGN);
    {
      const SharedInterruptScope interrupts(world);
      std::raise(SIGUSR1);
      expect(cause() == -1);
    }
    expect(std::signal(SIGUSR1, handler) == SIG_IGN);
  }
  const SharedInterruptScope interrupts(world, std::chrono::hours(is_last ? 0 : 1));
  expect(cause() == 0);
  expect(cause() == -1);
}

void picks_its_device(Communicator& world, cpu /*device*/) {
  expect(world.device() == -1 && !world.uses_nccl());
}

#if defined(__CUDACC__)
void picks_its_device(Communicator& world, gpu /*device*/) {
  int count = 0;
  int current = -1;
  expect(cudaGetDeviceCount(&count) == cudaSuccess && cudaGetDevice(&current) == cudaSuccess);
  expect(current == world.rank() % count && world.device() == current);
  if (count > 1) {
    const TensorContainer<gpu, 1> elsewhere(Shape{1}, Stream<gpu>((current + 1) % count));
    expect_error<Error>(world, [&] { world.all_reduce(elsewhere); }, "copy it there first");
  }
#if defined(GNOMON_USE_NCCL)
  expect(world.uses_nccl() == (world.size() <= count && std::getenv("GNOMON_NCCL") == nullptr));
#else
  expect(!world.uses_nccl());
#endif
}
#endif

template <class xpu>
void names_its_profile(Communicator& world) {
  const auto x = made<xpu>(8, [](index_t i) { return i; });
  const Profiler profiler;
  world.all_reduce(x);
  expect(profiler.table().find(detail::text_of("rank ", world.rank(), ": all_reduce, ")) !=
         std::string::npos);
  int on_gpu = 0;
  for (const ProfileRow& row : profiler.rows()) on_gpu += row.on_gpu && row.op == "all_reduce";
  expect(on_gpu == (world.uses_nccl() ? 1 : 0));
}

/// The forms of docs/porting.md.
template <class xpu>
void serves_as_a_parameter_server(Communicator& world) {
  const auto weights = made<xpu>(3, [&](index_t i) { return i + world.rank(); });
  const auto gradient = made<xpu>(3, [](index_t i) { return 10 * i; });
  world.broadcast(weights);
  expect_values(world.all_gather(gradient), [](index_t i) { return i % 3 * 10; });
  world.all_reduce(gradient);
  gradient.stream().synchronize();
  weights += gradient;
  expect_values(world.all_gather(weights),
                [&](index_t i) { return i % 3 * (1 + 10 * world.size()); });
}

template <class xpu>
void collectives(Communicator& world) {
  expect(world.local_rank() == world.rank());
  picks_its_device(world, xpu{});
  reduces_every_type<xpu>(world);
  moves_any_layout<xpu>(world);
  shares_parameters<xpu>(world);
  refuses_bad_calls<xpu>(world);
  barrier_waits_for_the_last(world);
  agrees_on_interrupts<xpu>(world);
  names_its_profile<xpu>(world);
  serves_as_a_parameter_server<xpu>(world);
#if defined(GNOMON_TEST_MANUAL)
  manual<xpu>(world);
#endif
  detail::most_message_bytes = 40;
  reduces<xpu, double>(world);
  moves_any_layout<xpu>(world);
  std::printf("rank %d of %d passed%s\n", world.rank(), world.size(),
              world.uses_nccl() ? " with NCCL" : "");
}

/// The last rank fails. Rank 0 waits for it, and any others are busy and deaf to SIGTERM.
template <class xpu>
void fails(Communicator& world, std::string_view how) {
  const SharedInterruptScope interrupts(world);
  const auto x = made<xpu>(2, [](index_t i) { return i; });
  world.all_reduce(x);
  if (world.rank() == world.size() - 1) {
    std::printf("failing\n");
    if (how == "throws") throw std::runtime_error("the disk is on fire");
    if (how == "errs") world.all_reduce(x.reshape(Shape{3}));
    if (how == "dies") std::raise(SIGKILL);
    return;
  }
  if (world.rank() == 0 || how == "returns") world.all_reduce(x);
  for (int second = 0; second < 120; ++second) sleep(1);
}

template <class xpu>
void runs_until_interrupted(Communicator& world) {
  const auto x = made<xpu>(2, [](index_t i) { return i; });
  const SharedInterruptScope interrupts(world);
  int steps = 0;
  try {
    for (; steps < 100'000; ++steps) {
      world.broadcast(x);
      if (steps == 1 && world.rank() == 0) std::printf("running\n");
      usleep(1000);
    }
  } catch (const Interrupted& interrupted) {
    world.barrier();
    std::printf("signal %d at step %d\n", interrupted.signal(), steps);
  }
}

template <class xpu>
int run(std::string_view scenario) {
  const auto body = [&](Communicator& world) {
    if (scenario == "collectives") return collectives<xpu>(world);
    if (scenario == "loops") return runs_until_interrupted<xpu>(world);
    if (scenario == "profiles") return names_its_profile<xpu>(world);
    fails<xpu>(world, scenario);
  };
  return run_distributed<xpu>(body);
}

/// A program that has started MPI keeps it, and can run several times.
int with_its_own_mpi() {
  MPI_Init(nullptr, nullptr);
  const int first = run<cpu>("profiles");
  const int second = run_distributed<cpu>([](Communicator& /*world*/) { return 7; });
  MPI_Finalize();
  return first == 0 && second == 7 && run<cpu>("profiles") == 1 ? 0 : 1;
}

/// Only MPI_THREAD_FUNNELED forbids a collective in a second thread.
int at_thread_level(int level) {
  int provided = -1;
  MPI_Init_thread(nullptr, nullptr, level, &provided);
  const int status = run_distributed<cpu>([&](Communicator& world) {
    const auto x = made<cpu>(1, [](index_t /*i*/) { return 1; });
    std::thread([&] {
      const auto reduce = [&] { world.all_reduce(x); };
      if (provided != MPI_THREAD_FUNNELED) return reduce();
      std::puts(expect_error<Error>(world, reduce, "MPI_THREAD_SERIALIZED").c_str());
    }).join();
    if (provided == MPI_THREAD_FUNNELED) world.all_reduce(x);
    expect_values(x, [&](index_t /*i*/) { return world.size(); });
  });
  MPI_Finalize();
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::string_view scenario = argv[2];
  if (scenario == "own_mpi") return with_its_own_mpi();
  if (scenario == "single") return at_thread_level(MPI_THREAD_SINGLE);
  if (scenario == "funneled") return at_thread_level(MPI_THREAD_FUNNELED);
  if (scenario == "serialized") return at_thread_level(MPI_THREAD_SERIALIZED);
#if defined(GNOMON_TEST_MANUAL)
  if (scenario == "manual") return manual_main();
#endif
#if defined(__CUDACC__)
  if (std::string_view(argv[1]) == "gpu") return run<gpu>(scenario);
#endif
  return run<cpu>(scenario);
}
