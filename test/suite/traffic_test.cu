// The exact counts that docs/performance.md reports: launches, blocks, sectors and instructions.
// The limits on instructions are 1.1 times the best peer's, and half of it for softmax and pad.
#include <gnomon_sim/sim.hpp>

#include <gnomon/random.hpp>

#include "support/row_formulas.hpp"
#include "support/tensors.hpp"

using namespace gnomon;
using namespace support;

namespace traffic_meter {

constexpr index_t kElements = index_t{1} << 20;
constexpr unsigned kMultiprocessors = 132;
/// The warp instructions for each byte beyond which an H200 cannot keep its memory busy.
constexpr double kBudget = 0.25;

struct Limits {
  std::size_t launches = 1;
  /// Over the least possible.
  double sectors = 1.05;
  /// Warp instructions for each element.
  double instructions = kInf;
  unsigned least_blocks = kMultiprocessors;
  bool conflict_free = true;
};

struct Meter {
  TensorContainer<gpu, 1> first = counting_tensor<gpu>(Shape{2 * kElements});
  TensorContainer<gpu, 1> second = counting_tensor<gpu>(Shape{kElements});
  TensorContainer<gpu, 1> results = counting_tensor<gpu>(Shape{2 * kElements});

  template <int N>
  Tensor<gpu, N> x(Shape<N> shape) const {
    return {first.data(), shape};
  }
  template <int N>
  Tensor<gpu, N> z(Shape<N> shape) const {
    return {second.data(), shape};
  }
  template <int N>
  Tensor<gpu, N> y(Shape<N> shape) const {
    return {results.data(), shape};
  }

  /// `moved` is the least number of floats that the statement must read and write.
  template <class Statement>
  static void check(const std::string& name, index_t elements, index_t moved, const Limits& limits,
                    const Statement& statement) {
    gnomon_sim::reset_launches();
    statement();
    const auto launches = gnomon_sim::launches();
    const auto counts = gnomon_sim::total_counts();
    BOOST_TEST_CONTEXT(name) {
      BOOST_TEST_REQUIRE(launches.size() == limits.launches);
      BOOST_TEST(launches[0].grid[0] >= limits.least_blocks);
      BOOST_TEST(8 * static_cast<double>(counts.sectors_read + counts.sectors_written) /
                     static_cast<double>(moved) <=
                 limits.sectors);
      BOOST_TEST(static_cast<double>(counts.warp_instructions) / static_cast<double>(elements) <=
                 limits.instructions);
      if (limits.conflict_free) BOOST_TEST(counts.bank_conflicts == 0U);
    }
  }
};

}  // namespace traffic_meter

using namespace traffic_meter;

BOOST_AUTO_TEST_SUITE(traffic)

BOOST_AUTO_TEST_CASE(maps_move_each_element_once) {
  const Meter meter;
  const index_t n = kElements;
  const Shape shape{1024, 1024};
  const auto x = meter.x(shape);
  const auto y = meter.y(shape);
  const auto labels = tensor_of<gpu, std::int32_t>(Shape{1024}, counting(1024));
  Meter::check("axpy", n, 3 * n, {.instructions = 0.319}, [&] { y = 2 * x + y; });
  const auto shifted = [](const auto& all) { return all.slice(0, 1, 1 + kElements); };
  Meter::check("misaligned axpy", n, 3 * n, {.instructions = 0.319},
               [&] { shifted(meter.results) = 2 * shifted(meter.first) + shifted(meter.results); });
  // The bias is requested for each row.
  Meter::check("bias and relu", n, 3 * n, {.instructions = 0.517}, [&] { y = relu(x + x[0]); });
  Meter::check("transpose", n, 2 * n, {.instructions = 1.925}, [&] { y = transpose(x); });
  Meter::check("a transpose that is mentioned twice", n, 2 * n, {},
               [&] { y = transpose(x) * transpose(x); });
  Meter::check("SVM", n, 2 * n, {}, [&] { y = svm_output_grad(x, labels); });
  const Shape steps{1024, 4, 256};
  Meter::check("mask", n, 2 * n, {},
               [&] { meter.y(steps) = sequence_mask(meter.x(steps), labels.slice(0, 500, 504)); });
}

BOOST_AUTO_TEST_CASE(a_costly_part_is_computed_once_for_all_its_mentions) {
  const Meter meter;
  const Shape shape{1 << 16};
  const auto instructions_with = [&](Tensor<gpu, 1> other) {
    gnomon_sim::reset_launches();
    meter.y(shape) = erf(meter.x(shape)) * erf(other) + erf(other);
    return gnomon_sim::total_counts().warp_instructions;
  };
  BOOST_TEST(instructions_with(meter.x(shape)) < instructions_with(meter.z(shape)));
}

BOOST_AUTO_TEST_CASE(a_step_of_adam_loads_each_tensor_once) {
  const Meter meter;
  const Shape shape{kElements / 2};
  const auto g = meter.x(shape);
  const auto state = meter.y(Shape{3, shape[0]});
  Meter::check("Adam", shape[0], 7 * shape[0], {}, [&] {
    const auto m = 0.9 * state[1] + 0.1 * g;
    const auto v = 0.99 * state[2] + 0.01 * square(g);
    tie(state[0], state[1], state[2]) = std::tuple(state[0] - 0.1 * m / (sqrt(v) + 1e-8), m, v);
  });
}

BOOST_AUTO_TEST_CASE(short_records_stay_within_the_budget) {
  const Meter meter;
  const index_t n = kElements / 2;
  const auto points = meter.x(Shape{n, 3});
  // Their sectors are requested for each element, and found in the cache.
  const Limits limits{.sectors = 4, .instructions = 8 * kBudget};
  Meter::check("rotation", 3 * n, 6 * n, limits, [&] {
    meter.y(points.shape()) += sum(expand_dims(points, 1) * meter.z(Shape{3, 3}), 2);
  });
  Meter::check("softmax", 3 * n, 6 * n, {.sectors = 6, .instructions = 8 * kBudget},
               [&] { meter.y(points.shape()) = softmax(points); });
}

BOOST_AUTO_TEST_CASE(pads_are_coalesced_on_both_sides) {
  const Meter meter;
  const Shape plain{334, 56, 56};
  const Shape padded{334, 60, 60};
  // Beyond the constant, a border has to read elements a second time.
  for (const auto& [mode, sectors] :
       {std::pair(PadMode::constant, 1.15), std::pair(PadMode::edge, 1.17),
        std::pair(PadMode::reflect, 1.17), std::pair(PadMode::wrap, 1.31)}) {
    const PadOptions options{.mode = mode};
    Meter::check("pad", padded.size(), plain.size() + padded.size(),
                 {.sectors = sectors, .instructions = 0.71},
                 [&] { meter.y(padded) = pad(meter.x(plain), {{2, 2}, {2, 2}}, options); });
    const bool constant = mode == PadMode::constant;
    Meter::check("its gradient", padded.size(), plain.size() + (constant ? plain : padded).size(),
                 {.sectors = constant ? 1.15 : 1.34},
                 [&] { meter.y(plain) = pad_grad(meter.x(padded), {{2, 2}, {2, 2}}, options); });
  }
}

BOOST_AUTO_TEST_CASE(single_elements_are_loaded_many_at_a_time) {
  const Meter meter;
  const auto loads_in_a_batch = [](const auto& statement) {
    gnomon_sim::reset_launches();
    statement();
    const auto counts = gnomon_sim::total_counts();
    return static_cast<double>(counts.load_requests) / static_cast<double>(counts.load_batches);
  };
  const auto images = meter.x(Shape{1, 256, 60, 60});
  BOOST_TEST(loads_in_a_batch([&] { meter.y(Shape{1, 256, 30, 30}) = pool(images, {2, 2}); }) >= 7);
  BOOST_TEST(loads_in_a_batch([&] {
               meter.y(Shape{1, 256, 56, 56}) =
                   pad_grad(images, {{2, 2}, {2, 2}}, {.mode = PadMode::edge});
             }) >= 7);
  const auto picks = tensor_of<gpu, std::int32_t>(Shape{1 << 16}, counting(1 << 16));
  BOOST_TEST(loads_in_a_batch([&] { meter.y(picks.shape()) = take(meter.first, picks); }) >= 7);
}

BOOST_AUTO_TEST_CASE(a_misaligned_random_fill_draws_at_most_one_block_more_for_each_pack) {
  const Meter meter;
  Random random(1);
  const Shape shape{kElements};
  Meter::check("uniform", kElements, kElements, {.instructions = 2.2},
               [&] { meter.results.slice(0, 1, 1 + kElements) = uniform(random, shape); });
}

BOOST_AUTO_TEST_CASE(sums_of_every_form_fill_the_card) {
  const Meter meter;
  const index_t n = kElements;
  const auto check_sum = [&](const char* name, Shape<2> shape, int axis, const Limits& limits) {
    const Shape kept{shape[1 - axis]};
    Meter::check(name, shape.size(), shape.size() + kept[0], limits,
                 [&] { meter.y(kept) = sum(meter.x(shape), axis); });
  };
  check_sum("all", {1, n}, 1, {.launches = 2, .instructions = 0.242});
  check_sum("rows", {1024, 1024}, 1, {.instructions = 1.089});
  check_sum("columns", {1024, 1024}, 0, {.launches = 2, .instructions = 0.77});
  check_sum("few long rows", {4, n / 4}, 1, {.launches = 2});
  check_sum("many short rows", {n / 16, 16}, 1,
            {.instructions = 4 * kBudget, .conflict_free = false});
  check_sum("odd rows", {1047, 1001}, 1, {.sectors = 1.3});
  check_sum("short odd rows", {n / 10, 10}, 1,
            {.instructions = 4 * kBudget, .conflict_free = false});
  const Tensor<gpu, 1> misaligned(meter.first.data() + 1, Shape{n});
  Meter::check("misaligned", n, n, {.launches = 2, .sectors = 1.3, .instructions = 4 * kBudget},
               [&] { meter.y(Shape{1}) = sum(misaligned); });
}

BOOST_AUTO_TEST_CASE(softmax_reads_a_row_once_while_it_fits_and_twice_beyond) {
  const Meter meter;
  const auto check_softmax = [&](Shape<3> shape, const Limits& limits) {
    Meter::check(to_string(shape), shape.size(), 2 * shape.size(), limits,
                 [&] { meter.y(shape) = softmax(meter.x(shape), {.axis = 1}); });
  };
  check_softmax({kElements / 10, 10, 1}, {.instructions = 8 * kBudget, .conflict_free = false});
  check_softmax({8192, 128, 1}, {});
  check_softmax({1024, 1024, 1}, {.instructions = 1.325});
  check_softmax({256, 4096, 1}, {});
  check_softmax({40, 50257, 1}, {.sectors = 1.3, .instructions = 0.96, .least_blocks = 40});
  // So few are split to fill the card.
  check_softmax({20, 50257, 1},
                {.launches = 2, .sectors = 1.5 * 1.25, .instructions = 8 * kBudget});
  check_softmax({4, kElements / 4, 1}, {.launches = 2, .sectors = 1.5 * 1.05});
  check_softmax({32, 64, 1024}, {});
  check_softmax({17, 63, 1023}, {.sectors = 1.3, .conflict_free = false});
}

BOOST_AUTO_TEST_CASE(norms_and_their_gradients_read_each_input_once) {
  const Meter meter;
  const Shape shape{544, 768};
  const index_t n = shape.size();
  const auto x = meter.x(shape);
  const auto dy = meter.z(shape);
  const auto y = meter.y(shape);
  const Limits once{.sectors = 1};
  Meter::check("layer norm", n, 2 * n, once, [&] { store_layer_norm(y, x); });
  Meter::check("RMS norm", n, 2 * n, once, [&] { store_rms_norm(y, x); });
  Meter::check("layer norm's gradient", n, 3 * n, once, [&] { store_layer_norm_grad(y, x, dy); });
  Meter::check("RMS norm's gradient", n, 3 * n, once, [&] { store_rms_norm_grad(y, x, dy); });
}

BOOST_AUTO_TEST_SUITE_END()
