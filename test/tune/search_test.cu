// autotune's limits, signals, checks and reports.
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "tune/support.hpp"

namespace search_ops {

using Clock = std::chrono::steady_clock;

/// Never looks at the interrupt flag.
struct wait_for_release {
  GNOMON_XINLINE static void Map(index_t /*i*/, const volatile int32_t* released) {
#if defined(__CUDA_ARCH__)
    while (*released == 0) idle();
#else
    while (__atomic_load_n(released, __ATOMIC_RELAXED) == 0) idle();
#endif
  }
};

}  // namespace search_ops

using namespace search_ops;

BOOST_AUTO_TEST_SUITE(searches)

BOOST_AUTO_TEST_CASE_TEMPLATE(an_endless_candidate_is_stopped_and_the_best_of_the_rest_wins, xpu,
                              Devices) {
  const auto y = vector_of<xpu>({1, 2, 3});
  for (const bool by_factor : {true, false}) {
    TuneOptions options = patient();
    options.search_limit = 30s;
    if (by_factor) {
      options.slow_factor = 30;
    } else {
      options.candidate_limit = 1500ms;
    }
    const auto start = Clock::now();
    const TuneResult result =
        autotune(manners({slow, endless, fast}), incrementing(y), {y}, options);
    BOOST_TEST((Clock::now() - start < 30s));
    BOOST_TEST_REQUIRE((outcomes(result) == std::vector{kMeasured, kStopped, kMeasured}));
    BOOST_TEST(contains(result.text(), by_factor ? "manner=2: stopped for being far slower"
                                                 : "manner=2: stopped for the candidate's limit"));
    BOOST_TEST(result.best["manner"] == fast);
    BOOST_TEST((result.end == TuneEnd::complete));
    BOOST_TEST(difference(host_values(y), {1, 2, 3}) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_limits_of_a_generation_and_of_the_search_end_a_sweep, xpu,
                              Devices) {
  const auto y = vector_of<xpu>({1, 2, 3});
  for (const TuneEnd end : {TuneEnd::generation_limit, TuneEnd::search_limit}) {
    TuneOptions options = patient();
    (end == TuneEnd::search_limit ? options.search_limit : options.generation_limit) = 1s;
    const auto start = Clock::now();
    const TuneResult result =
        autotune(manners({fast, endless, slow}), incrementing(y), {y}, options);
    BOOST_TEST((Clock::now() - start < 3s));
    BOOST_TEST((outcomes(result) == std::vector{kMeasured, kStopped}));
    BOOST_TEST((result.end == end));
    BOOST_TEST(result.best["manner"] == fast);
  }
}

BOOST_AUTO_TEST_CASE(an_endless_default_gives_way_and_alone_leaves_nothing_to_store) {
  const auto y = vector_of<cpu>({1, 2, 3});
  const TemporaryCache cache;
  TuneOptions options = patient(cache.path);
  options.candidate_limit = 500ms;
  const TuneResult none = autotune(manners({endless}), incrementing(y), {y}, options);
  BOOST_TEST(none.seconds == kInf);
  BOOST_TEST(cache.text() == "");
  BOOST_TEST(autotune(manners({endless, fast}), incrementing(y), {y}, options).best["manner"] ==
             fast);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(one_sigint_ends_the_search_within_a_second_and_the_best_is_kept, xpu,
                              Devices) {
  const auto y = vector_of<xpu>({1, 2, 3});
  const TemporaryCache cache;
  const TuneSpace space = manners({slow, fast, endless, rounded});
  std::thread sender;
  Clock::time_point sent;
  TuneOptions options = patient(cache.path);
  options.progress = [&](const TuneProgress& progress) {
    if (progress.running != "manner=2" || sender.joinable()) return;
    sender = std::thread([&] {
      std::this_thread::sleep_for(300ms);
      sent = Clock::now();
      kill(getpid(), SIGINT);
    });
  };
  const TuneResult result = autotune(space, incrementing(y), {y}, options);
  const auto ended = Clock::now();
  sender.join();
  BOOST_TEST((ended - sent < 1s));
  BOOST_TEST((result.end == TuneEnd::signal));
  BOOST_TEST((outcomes(result) == std::vector{kMeasured, kMeasured, kStopped}));
  BOOST_TEST(result.best["manner"] == fast);
  BOOST_TEST(difference(host_values(y), {1, 2, 3}) == "");
  const TunedScope scope(cache.path);
  BOOST_TEST(tuned(space, {y})["manner"] == fast);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(an_enclosing_scope_still_gets_its_signal_and_its_deadline, xpu,
                              Devices) {
  const auto y = vector_of<xpu>({1, 2, 3});
  {
    const InterruptScope scope;
    TuneOptions options = patient();
    options.progress = [](const TuneProgress& progress) {
      if (progress.running == "manner=2") std::raise(SIGTERM);
    };
    BOOST_TEST(
        (autotune(manners({fast, endless}), incrementing(y), {y}, options).end == TuneEnd::signal));
    BOOST_CHECK_EXCEPTION(y.stream().synchronize(), Interrupted, mentions("by SIGTERM"));
  }
  {
    const InterruptScope scope(1s);
    BOOST_TEST((autotune(manners({fast, endless}), incrementing(y), {y}, patient()).end ==
                TuneEnd::search_limit));
    BOOST_CHECK_EXCEPTION(y.stream().synchronize(), Interrupted, mentions("by the deadline"));
  }
  BOOST_TEST(difference(host_values(y), {1, 2, 3}) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_candidate_that_cannot_be_stopped_is_named_while_it_runs, xpu,
                              Devices) {
  const auto y = vector_of<xpu>({1, 2, 3});
  const TensorContainer<cpu, 1, int32_t> word(Shape{1}, pinned<xpu>);
  volatile int32_t* const released = word.data();
  *released = 0;
  const TemporaryCache cache;
  TuneProgress seen;
  std::string stored_meanwhile;
  TuneOptions options = patient(cache.path);
  options.candidate_limit = 1s;
  // Nothing else lets the candidate end.
  options.progress = [&](const TuneProgress& progress) {
    if (!progress.ignores_stop) return;
    seen = progress;
    stored_meanwhile = cache.text();
    __atomic_store_n(released, 1, __ATOMIC_RELAXED);
  };
  const auto work = [&](const TuneChoice& choice) {
    if (choice["manner"] == endless) Kernel<wait_for_release, xpu>::Launch(nullptr, 1, released);
    incrementing(y)(choice);
  };
  const TuneResult result = autotune(manners({slow, endless, fast}), work, {y}, options);
  BOOST_TEST(seen.finished == 1);
  BOOST_TEST(contains(seen.text(), "running manner=2, which cannot be stopped"));
  BOOST_TEST(contains(stored_meanwhile, R"("manner": 0)"));
  BOOST_TEST(contains(result.text(), "manner=2: ignored a stop"));
  BOOST_TEST(result.best["manner"] == fast);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(failed_and_wrong_candidates_are_dropped_and_rounding_is_not, xpu,
                              Devices) {
  const auto y = vector_of<xpu>({1, 2, 3});
  const TuneSpace space = manners({slow, refused, mistaken, rounded});
  TuneOptions options = patient();
  options.runs = 1;
  const TuneResult result = autotune(space, incrementing(y), {y}, options);
  BOOST_TEST_REQUIRE((outcomes(result) ==
                      std::vector{kMeasured, TuneOutcome::failed, TuneOutcome::wrong, kMeasured}));
  BOOST_TEST(contains(result.candidates[1].problem,
                      std::is_same_v<xpu, gpu> ? "block (2048, 1, 1)" : "cannot run -1 times"));
  BOOST_TEST(result.candidates[2].problem == "wrong: in tensor 0, element 2 is 4.5, not 4");
  BOOST_TEST((result.best["manner"] == slow || result.best["manner"] == rounded));

  options.tolerance = Tolerance{0, 0};
  BOOST_TEST(
      (autotune(space, incrementing(y), {y}, options).candidates[3].outcome == TuneOutcome::wrong));
  BOOST_CHECK_THROW(autotune(manners({refused, fast}), incrementing(y), {y}, options), Error);
  BOOST_TEST(difference(host_values(y), {1, 2, 3}) == "");
}

BOOST_AUTO_TEST_CASE(integers_must_be_equal_and_a_mask_does_not_widen_the_tolerance) {
  const auto whole = vector_of<cpu, int64_t>({0});
  const auto real = vector_of<cpu>({0, 0, 0, 0});
  const auto work = [&](const TuneChoice& choice) {
    const index_t change = choice["change"];
    whole[0] = (int64_t{1} << 60) + (change == 1 ? 1 : 0);
    real[0] = -1e30F;
    real[1] = change == 2 ? 1.01F : 1;
    real[2] = change == 3 ? std::nanf("") : 1;
    real[3] = change == 4 ? 1e-6F : 0;
  };
  const TuneResult result =
      autotune({"changes", {{"change", {0, 1, 2, 3, 4}}}}, work, {whole, real}, patient());
  constexpr TuneOutcome kWrong = TuneOutcome::wrong;
  BOOST_TEST((outcomes(result) == std::vector{kMeasured, kWrong, kWrong, kWrong, kMeasured}));
}

BOOST_AUTO_TEST_CASE(progress_counts_only_what_has_finished) {
  const auto y = vector_of<cpu>({1, 2, 3});
  std::vector<TuneProgress> reports;
  TuneOptions options = patient();
  options.progress = [&](const TuneProgress& progress) { reports.push_back(progress); };
  const TuneResult result =
      autotune(manners({slow, fast, mistaken, rounded}), incrementing(y), {y}, options);
  const char* const running[] = {"manner=0", "manner=1", "manner=3", "manner=4", ""};
  BOOST_TEST_REQUIRE(reports.size() == 5U);
  for (int i = 0; i < 5; ++i) {
    BOOST_TEST(reports[i].finished == i);
    BOOST_TEST(reports[i].total == 4);
    BOOST_TEST(reports[i].running == running[i]);
  }
  BOOST_TEST(reports[0].text() ==
             "0/4 finished; best none, median none, worst none; running manner=0");
  const auto [median, worst] =
      std::minmax(result.candidates[0].seconds, result.candidates[3].seconds);
  BOOST_TEST(reports[4].best == result.candidates[1].seconds);
  BOOST_TEST(reports[4].median == median);
  BOOST_TEST(reports[4].worst == worst);
}

BOOST_AUTO_TEST_CASE(a_large_space_is_searched_by_generations) {
  const auto y = vector_of<cpu>({0});
  TuneSpace space{"large", {}};
  for (int axis = 0; axis < 30; ++axis)
    space.parameters.push_back({std::to_string(axis), {0, 1, 2, 3, 4}});
  const auto work = [](const TuneChoice& choice) {
    if (choice["0"] == 0 || choice["1"] == 0) dawdle();
  };
  TuneOptions options = patient();
  options.generations = 3;
  options.generation_size = 6;
  const TuneResult result = autotune(space, work, {y}, options);
  std::set<std::string> tried;
  for (const TuneCandidate& candidate : result.candidates) tried.insert(candidate.choice.text());
  BOOST_TEST(result.candidates.size() == 18U);
  BOOST_TEST(tried.size() == 18U);
  BOOST_TEST(result.best["0"] * result.best["1"] != 0);

  // A generation that runs out of time is followed by the next.
  options.generation_limit = 300ms;
  const auto hangs = [](const TuneChoice& choice) {
    const auto is_changed = [](const auto& each) { return each.second != 0; };
    while (std::any_of(choice.values.begin(), choice.values.end(), is_changed) &&
           !stop_requested()) {
      idle();
    }
  };
  BOOST_TEST((outcomes(autotune(space, hangs, {y}, options)) ==
              std::vector{kMeasured, kStopped, kStopped, kStopped}));
}

BOOST_AUTO_TEST_CASE(generations_find_the_bottom_of_a_bowl_that_sampling_would_miss) {
  // 128 of its 4,096 points, drawn at random, would hold the bottom one time in 32.
  for (const detail::Genes& bottom : {detail::Genes{5, 2, 7, 3}, {1, 6, 0, 4}, {7, 7, 3, 1}}) {
    const auto height = [&](const detail::Genes& genes) {
      double sum = 0;
      for (int axis = 0; axis < 4; ++axis)
        sum += std::pow(static_cast<int>(genes[axis]) - static_cast<int>(bottom[axis]), 2);
      return sum;
    };
    detail::Breeder breeder({8, 8, 8, 8}, 8, 16);
    std::vector<detail::Genes> ranked = breeder.first_generation({{0, 0, 0, 0}});
    for (int generation = 1; generation <= 8; ++generation) {
      if (generation > 1) {
        for (const detail::Genes& child : breeder.next_generation(ranked)) ranked.push_back(child);
      }
      std::sort(ranked.begin(), ranked.end(),
                [&](const auto& a, const auto& b) { return height(a) < height(b); });
    }
    BOOST_TEST((ranked.front() == bottom));
  }
}

BOOST_AUTO_TEST_CASE(misuse_is_named) {
  const auto y = vector_of<cpu>({1});
  const std::function<void(const TuneChoice&)> work = incrementing(y);
  const TuneSpace space = manners({fast});
  BOOST_CHECK_EXCEPTION(autotune(space, work, {}), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION(autotune(manners({}), work, {y}), ShapeError, mentions("has no value"));
  BOOST_CHECK_EXCEPTION(autotune(manners({1, 1}), work, {y}), ShapeError, mentions("1 twice"));
  BOOST_CHECK_EXCEPTION(autotune(space, work, {y}, {.runs = 0}), ShapeError, mentions("runs is 0"));
  BOOST_CHECK_EXCEPTION(autotune(space, work, {y}, {.slow_factor = kNan}), ShapeError,
                        mentions("slow_factor"));
  BOOST_CHECK_EXCEPTION(autotune({"s", {{"tile", {1}}}}, work, {y}), Error,
                        mentions("manner is not among tile=1"));
  const TensorContainer<cpu, 1> unshaped;
  BOOST_CHECK_EXCEPTION(autotune(space, work, {y, unshaped}), ShapeError,
                        mentions("tensor 1 has no shape"));
  BOOST_CHECK_EXCEPTION(autotune([&] { autotune(space, work, {y}); }, {y}), Error,
                        mentions("another search"));
  const NoInterruptScope held;
  BOOST_CHECK_EXCEPTION(autotune(space, work, {y}), Error, mentions("NoInterruptScope"));
}

BOOST_AUTO_TEST_SUITE_END()
