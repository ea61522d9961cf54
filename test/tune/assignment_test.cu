// The library's own assignments: searched, and under every kind of choice against plain loops.
#include <random>

#include "tune/support.hpp"

namespace {

/// Gives each launch any choice that a cache could.
class AnyChoice final : public detail::Chooser {
 public:
  explicit AnyChoice(unsigned seed) : dice_(seed) {}

  detail::LaunchChoice choose(const detail::TunableLaunch& launch) override {
    TuneChoice choice;
    for (const auto& [name, values] : detail::tunable_of(launch).parameters) {
      choice.values.emplace_back(name, values[dice_() % values.size()]);
    }
    latest = choice.text();
    return detail::launch_choice_of(choice);
  }

  std::string latest;

 private:
  std::mt19937 dice_;
};

/// Small whole numbers, whose sums are exact in any order.
double element(index_t i) { return static_cast<double>(i * 7919 % 23 - 11); }

/// A matrix that begins `offset` elements into its memory, with `gap` more after each row.
template <class xpu>
struct Matrix {
  Matrix(index_t row_count, index_t column_count, index_t offset, index_t gap)
      : rows(row_count), columns(column_count), first(offset), pitch(column_count + gap) {
    Values all(static_cast<std::size_t>(first + rows * pitch));
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = element(static_cast<index_t>(i));
    memory = vector_of<xpu>(all);
  }

  Tensor<xpu, 2> view() const {
    return {memory.data() + first, Shape{rows, columns}, Shape{pitch, 1}};
  }
  double at(index_t row, index_t column) const { return element(first + row * pitch + column); }

  index_t rows;
  index_t columns;
  index_t first;
  index_t pitch;
  TensorContainer<xpu, 1> memory;
};

template <class Formula>
Values table(index_t rows, index_t columns, const Formula& formula) {
  Values all;
  all.reserve(static_cast<std::size_t>(rows * columns));
  for (index_t i = 0; i < rows * columns; ++i) all.push_back(formula(i / columns, i % columns));
  return all;
}

/// Runs `check(matrix, assign)` on many layouts. `assign(shape, statement, expected)` runs
/// `statement(y)` on zeros under several choices.
template <class xpu, class Check>
void for_each_layout(const Check& check) {
  const ThreadCount threads(3);
  AnyChoice chooser(1);
  const index_t shapes[][2] = {{1, 40000}, {3, 8193}, {5, 4096}, {9, 2048}, {17, 1025}, {33, 512},
                               {70, 257},  {64, 64},  {300, 33}, {1100, 8}, {5000, 3},  {2, 1}};
  for (const auto& [rows, columns] : shapes) {
    for (const int layout : {0, 1, 2}) {
      const Matrix<xpu> x(rows, columns, layout == 1 ? 1 : 0, layout == 2 ? 3 : 0);
      check(x, [&](Shape<2> shape, const auto& statement, const Values& expected) {
        for (int repeat = 0; repeat < 4; ++repeat) {
          const auto y = tensor_of<xpu>(shape, Values(expected.size()));
          {
            const detail::ChooserScope choosing(&chooser);
            statement(y);
          }
          BOOST_TEST_CONTEXT(x.rows << " by " << x.columns << ", layout " << layout << ", "
                                    << chooser.latest) {
            BOOST_TEST(difference(host_values(y), expected) == "");
          }
        }
      });
    }
  }
}

template <class xpu>
Values sums_along(const Matrix<xpu>& x, int axis) {
  Values sums(static_cast<std::size_t>(axis == 0 ? x.columns : x.rows));
  for (index_t i = 0; i < x.rows * x.columns; ++i) {
    sums[axis == 0 ? i % x.columns : i / x.columns] += x.at(i / x.columns, i % x.columns);
  }
  return sums;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tuned_assignments)

BOOST_AUTO_TEST_CASE_TEMPLATE(tuning_an_accumulation_leaves_its_tensors_as_they_were, xpu,
                              Devices) {
  const ThreadCount threads(2);
  const auto x = counting_tensor<xpu>(Shape{1500});
  const auto both = counting_tensor<xpu>(Shape{3000}, 7);
  const auto y = both.slice(0, 1, 3000, 2);
  TuneOptions options = patient();
  options.runs = 1;
  const TuneResult result = autotune([&] { y += x; }, {y}, options);
  BOOST_TEST(result.candidates.size() >= 2U);
  BOOST_TEST((outcomes(result) == std::vector(result.candidates.size(), kMeasured)));
  BOOST_TEST(result.candidates[0].choice[(std::is_same_v<xpu, gpu>) ? "block" : "grain"] == 0);
  BOOST_TEST(difference(host_values(both), counting(3000, 7)) == "");

  options.progress = [](const TuneProgress& progress) {
    if (progress.finished == 1) throw std::domain_error("enough");
  };
  BOOST_CHECK_THROW(autotune([&] { y += x; }, {y}, options), std::domain_error);
  BOOST_TEST(difference(host_values(both), counting(3000, 7)) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(work_that_could_not_be_undone_is_refused, xpu, Devices) {
  auto y = vector_of<xpu>({1, 2, 3});
  const auto other = vector_of<xpu>({4, 5, 6});
  const auto writes_both = [&] {
    y += other;
    other += y;
  };
  BOOST_CHECK_EXCEPTION(autotune(writes_both, {y}), Error, mentions("not among the tensors"));
  BOOST_TEST(difference(host_values(y), {1, 2, 3}) == "");
  BOOST_TEST(difference(host_values(other), {4, 5, 6}) == "");

  const auto writes_a_temporary = [&] {
    const auto twice = vector_of<xpu>({4, 5, 6});
    twice += other;
    y += twice;
  };
  TuneOptions options = patient();
  options.runs = options.generations = 1;
  options.generation_size = 2;
  BOOST_CHECK_NO_THROW(autotune(writes_a_temporary, {y}, options));
  BOOST_CHECK_EXCEPTION(autotune([&] { y = vector_of<xpu>({0}); }, {y}), Error,
                        mentions("other memory"));
}

BOOST_AUTO_TEST_CASE(a_reshape_that_becomes_a_view_has_the_key_that_release_0_1_stored) {
  const TemporaryCache cache;
  const auto x = counting_tensor<cpu>(Shape{30, 50});
  const auto y = counting_tensor<cpu>(Shape{1500});
  autotune([&] { y = reshape(transpose(x) + 1, Shape{1500}); }, {y}, patient(cache.path));
  BOOST_TEST(contains(cache.text(), "(2^0, 2^0, 2^11)"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(maps_are_right_under_any_choice, xpu, Devices) {
  for_each_layout<xpu>([](const Matrix<xpu>& x, const auto& assign) {
    // An element that is visited twice would be doubled.
    assign(
        Shape{x.rows, x.columns}, [&](const auto& y) { y += x.view(); },
        table(x.rows, x.columns, [&](index_t i, index_t j) { return x.at(i, j); }));
    assign(
        Shape{x.columns, x.rows}, [&](const auto& y) { y += x.view().transpose(); },
        table(x.columns, x.rows, [&](index_t i, index_t j) { return x.at(j, i); }));
    assign(
        Shape{x.rows, x.columns + 3},
        [&](const auto& y) { y += pad(x.view(), {{1, 2}}, {.mode = PadMode::edge}); },
        table(x.rows, x.columns + 3, [&](index_t i, index_t j) {
          return x.at(i, std::clamp<index_t>(j - 1, 0, x.columns - 1));
        }));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(reductions_are_right_under_any_choice, xpu, Devices) {
  for_each_layout<xpu>([](const Matrix<xpu>& x, const auto& assign) {
    double total = 0;
    for (const double part : sums_along(x, 0)) total += part;
    assign(Shape{1, 1}, [&](const auto& y) { y += sum(x.view()); }, {total});
    for (const int axis : {0, 1}) {
      const Values sums = sums_along(x, axis);
      assign(
          axis == 0 ? Shape{1, x.columns} : Shape{x.rows, 1},
          [&](const auto& y) { y += sum(x.view(), axis, keepdims); }, sums);
      assign(
          Shape{x.rows, x.columns},
          [&](const auto& y) { y += x.view() - sum(x.view(), axis, keepdims); },
          table(x.rows, x.columns,
                [&](index_t i, index_t j) { return x.at(i, j) - sums[axis == 0 ? j : i]; }));
    }
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_stored_choice_reaches_an_assignment, xpu, Devices) {
  const ThreadCount threads(2);
  const Matrix<xpu> x(2, 20000, 0, 0);
  const auto y = tensor_of<xpu>(Shape{2, 1}, Values(2));
  const auto add_sums = [&] { y += sum(x.view(), 1, keepdims); };
  const TemporaryCache cache;
  TuneOptions options = patient(cache.path);
  options.runs = 1;
  options.generations = 2;
  const TuneResult result = autotune(add_sums, {y}, options);
  BOOST_TEST(result.candidates.size() >= 5U);
  for (const TuneCandidate& candidate : result.candidates) BOOST_TEST(candidate.problem == "");

  // A reduction in parts takes a second launch to merge them.
  const std::string stored = cache.text();
  const std::string before_choice = stored.substr(0, stored.find(R"("choice")"));
  const auto launches_with = [&](const char* choice) {
    cache.write(before_choice + R"("choice": {)" + choice + "}}]}");
    const TunedScope scope(cache.path);
    return activity_of(add_sums).launches;
  };
  constexpr bool kGpu = std::is_same_v<xpu, gpu>;
  BOOST_TEST(launches_with(kGpu ? R"("parts": 1, "team": 32)" : R"("grain": 16384)") ==
             (kGpu ? 1 : 2));
  BOOST_TEST(launches_with(kGpu ? R"("parts": 8, "team": 512)" : R"("grain": 0)") ==
             (kGpu ? 2 : 1));
  const Values sums = sums_along(x, 1);
  BOOST_TEST(difference(host_values(y), {2 * sums[0], 2 * sums[1]}) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_kind_of_launch_in_the_work_gets_its_own_entry, xpu, Devices) {
  const Matrix<xpu> x(4, 600, 0, 0);
  const auto y = tensor_of<xpu>(Shape{4, 600}, Values(2400));
  const auto sums = tensor_of<xpu>(Shape{4, 1}, Values(4));
  const auto work = [&] {
    y += x.view();
    y += x.view();
    sums += sum(x.view(), 1, keepdims);
  };
  const TemporaryCache cache;
  TuneOptions options = patient(cache.path);
  options.runs = options.generations = 1;
  const TuneResult result = autotune(work, {y, sums}, options);
  BOOST_TEST(contains(result.best.text(), std::is_same_v<xpu, gpu> ? "2.team=" : "2.grain="));
  BOOST_TEST(!contains(result.best.text(), "3."));
  BOOST_TEST(contains(cache.text(), R"("op": "map +=")"));
  BOOST_TEST(contains(cache.text(), R"("op": "rows +=")"));
}

BOOST_AUTO_TEST_SUITE_END()
