// Random numbers.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <gnomon/graph.hpp>
#include <gnomon/io.hpp>
#include <gnomon/random.hpp>

#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(randoms)

using Block = std::array<std::uint32_t, 4>;

/// Straight from the definition, and itself checked against the published answers.
Block plain_philox(Block c, std::uint64_t key) {
  for (std::uint64_t round = 0; round < 10; ++round) {
    const std::uint64_t p = std::uint64_t{0xD2511F53} * c[0];
    const std::uint64_t q = std::uint64_t{0xCD9E8D57} * c[2];
    c = {static_cast<std::uint32_t>((q >> 32) ^ c[1] ^ (key + round * 0x9E3779B9)),
         static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>((p >> 32) ^ c[3] ^ ((key >> 32) + round * 0xBB67AE85)),
         static_cast<std::uint32_t>(p)};
  }
  return c;
}

/// The words that a Random will give next.
struct Sequence {
  std::uint64_t seed;
  std::uint64_t offset = 0;

  std::uint32_t word(index_t i) const {
    const std::uint64_t block = offset + static_cast<std::uint64_t>(i / 4);
    const Block counter{static_cast<std::uint32_t>(block), static_cast<std::uint32_t>(block >> 32)};
    return plain_philox(counter, seed).at(static_cast<std::size_t>(i % 4));
  }
  std::uint64_t pair(index_t i) const { return std::uint64_t{word(2 * i + 1)} << 32 | word(2 * i); }
  double unit(index_t i) const { return (word(i) >> 8) * 0x1p-24; }
  double fine_unit(index_t i) const { return static_cast<double>(pair(i) >> 12) * 0x1p-52; }
};

template <class Formula>
Values table(index_t count, const Formula& formula) {
  Values result;
  for (index_t i = 0; i < count; ++i) result.push_back(formula(i));
  return result;
}

Values units(Sequence sequence, index_t count) {
  return table(count, [&](index_t i) { return sequence.unit(i); });
}

template <class xpu, Expression E>
Values on(const E& expression) {
  return values(TensorContainer<xpu, E::rank, typename E::value_type>(expression));
}

Values row_of(const Values& all, std::size_t row, index_t length) {
  const auto first = all.begin() + static_cast<index_t>(row) * length;
  return {first, first + length};
}

/// Kolmogorov's distance times sqrt(n), which is above 2 for one true sample in 1,500. `step` is 1
/// for counts, and 0 for a continuous distribution.
template <class Cdf>
double misfit(Values sample, const Cdf& cdf, double step = 0) {
  if (std::ranges::any_of(sample, [](double x) { return std::isnan(x); })) return kInf;
  std::ranges::sort(sample);
  const auto n = static_cast<double>(sample.size());
  double worst = 0;
  for (auto first = sample.begin(); first != sample.end();) {
    const auto end = std::upper_bound(first, sample.end(), *first);
    const double below = static_cast<double>(first - sample.begin()) / n - cdf(*first - step);
    const double above = static_cast<double>(end - sample.begin()) / n - cdf(*first);
    if (std::isnan(below + above)) return kInf;
    worst = std::max({worst, std::fabs(below), std::fabs(above)});
    first = end;
  }
  return worst * std::sqrt(n);
}

double normal_cdf(double z) { return std::erfc(-z / std::sqrt(2.0)) / 2; }

/// By its power series. From k = 1e10 on, the normal distribution is within 2e-6 of it.
double gamma_cdf(double k, double x) {
  if (x <= 0) return 0;
  if (k >= 1e10) return normal_cdf((x - k) / std::sqrt(k));
  double term = 1;
  double total = 1;
  for (int i = 1; term > 1e-12 * total; ++i) total += term *= x / (k + i);
  return total * std::exp(k * std::log(x) - x - std::lgamma(k + 1));
}

double poisson_cdf(double mean, double count) {
  return count < 0 ? 0 : 1 - gamma_cdf(count + 1, mean);
}

/// The simulator is slow.
template <class xpu>
constexpr index_t kSample = std::is_same_v<xpu, cpu> ? 20'000 : 4'000;

BOOST_AUTO_TEST_CASE(philox_gives_the_published_answers) {
  for (const Case& one : read_cases("philox")) {
    const auto words = [&](const char* name) {
      Block block{};
      std::ranges::copy(one[name].integers, block.begin());
      return block;
    };
    const Block counter = words("counter");
    const std::uint64_t key = std::uint64_t{words("key")[1]} << 32 | words("key")[0];
    BOOST_TEST((plain_philox(counter, key) == words("y")));
    detail::Array<detail::Array<std::uint32_t, 4>, 1> blocks{};
    std::ranges::copy(counter, blocks[0].data());
    detail::philox(blocks, key);
    BOOST_TEST(std::ranges::equal(blocks[0].items, words("y")));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(uniform_matches_the_reference_cases, xpu, Devices) {
  for (const Case& one : read_cases("uniform")) {
    Random random(std::stoull(one.word("seed")));
    const Shape<1> shape{std::stoll(one.word("size"))};
    const auto first = uniform(random, shape);
    const auto second = uniform(random, shape);
    BOOST_TEST(difference(on<xpu>(second), one["second"].reals) == "");
    BOOST_TEST(difference(on<xpu>(first), one["first"].reals) == "");
    TensorContainer<xpu, 1> twice = first;
    twice += first;
    CHECK_VALUES(twice, table(shape[0], [&](index_t i) {
                   return 2 * one["first"].reals.at(static_cast<std::size_t>(i));
                 }));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(words_follow_the_counter_through_its_carries, xpu, Devices) {
  for (const std::uint64_t offset : {(std::uint64_t{1} << 32) - 37, ~std::uint64_t{0} - 5}) {
    const Sequence bits{0xFEDCBA9876543210, offset};
    Random random(bits.seed, bits.offset);
    const auto word = [&](index_t i) { return static_cast<std::int32_t>(bits.word(i)); };
    BOOST_TEST(difference(on<xpu>(random_bits(random, Shape{1001})), table(1001, word)) == "");
    const Sequence next{bits.seed, offset + 251};
    const Values fine = table(301, [&](index_t i) { return next.fine_unit(i); });
    BOOST_TEST(difference(on<xpu>(uniform<double>(random, Shape{301})), fine) == "");
    BOOST_TEST(on<xpu>(uniform(random, Shape{0})).empty());
    BOOST_TEST(random.offset() == offset + 251 + 151);
    BOOST_TEST(random.seed() == bits.seed);
  }
}

/// Only a build without `-march` has more than one.
BOOST_AUTO_TEST_CASE(each_instruction_set_gives_the_same_bits) {
  const Values wanted = units({4}, 1500);
  for (const auto isa : {detail::Isa::baseline, detail::Isa::avx2, detail::Isa::avx512}) {
    if (isa > detail::supported_isa()) continue;
    detail::chosen_isa() = isa;
    Random random(4);
    const auto draw = uniform(random, Shape{1500});
    BOOST_TEST(difference(on<cpu>(draw), wanted) == "");
    BOOST_TEST(difference(on<cpu>(flip(draw, 0)), {wanted.rbegin(), wanted.rend()}) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_view_shows_the_same_elements, xpu, Devices) {
  const Sequence words{5};
  // Element (i, j) of `view(draw)` is number `origin + i * down + j * across` of the draw.
  const auto check = [&](const auto& view, index_t origin, index_t down, index_t across) {
    Random random(words.seed);
    Random again = random;
    const auto coarse = view(uniform(random, Shape{21, 50}));
    const auto fine = view(uniform<double>(again, Shape{21, 50}));
    const auto wanted = [&](auto unit) {
      return table(fine.size(), [&](index_t i) {
        return (words.*unit)(origin + i / fine.size(1) * down + i % fine.size(1) * across);
      });
    };
    BOOST_TEST(difference(on<xpu>(coarse), wanted(&Sequence::unit)) == "");
    BOOST_TEST(difference(on<xpu>(fine), wanted(&Sequence::fine_unit)) == "");
  };
  for (const bool small : {false, true}) {
    const SmallThresholds thresholds(small);
    check([](const auto& e) { return e; }, 0, 50, 1);
    check([](const auto& e) { return transpose(e); }, 0, 1, 50);
    check([](const auto& e) { return slice(e, 1, 3, 43); }, 3, 50, 1);
    check([](const auto& e) { return slice(e, 1, 1, 49); }, 1, 50, 1);
    check([](const auto& e) { return slice(e, 1, 1, 49, 3); }, 1, 50, 3);
    check([](const auto& e) { return flip(slice(e, 1, 0, 48), 1); }, 47, 50, -1);
    check([](const auto& e) { return broadcast_to(slice(e, 1, 7, 8), Shape{21, 36}); }, 7, 50, 0);
    check([](const auto& e) { return broadcast_to(slice(e, 0, 1, 2), Shape{3, 50}); }, 50, 0, 1);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_reduction_sees_the_same_elements, xpu, Devices) {
  const Shape shape{37, 70};
  Random random(6);
  const auto draw = uniform(random, shape);
  const Values all = units({6}, shape.size());
  for (const int axis : {0, 1}) {
    Values sums(static_cast<std::size_t>(shape[1 - axis]));
    for (std::size_t i = 0; i < all.size(); ++i) sums[axis == 0 ? i % 70 : i / 70] += all[i];
    BOOST_TEST(difference(on<xpu>(sum(draw, axis)), sums, 1e-6) == "");
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(uniform_rounds_twice_and_stays_below_high, xpu, Devices) {
  Random random(7);
  const Values scaled = table(500, [](index_t i) {
    const volatile float product = static_cast<float>(Sequence{7}.unit(i)) * (2.9F + 0.3F);
    return product - 0.3F;
  });
  BOOST_TEST(difference(on<xpu>(uniform(random, Shape{500}, -0.3, 2.9)), scaled) == "");

  // Each range has two values, and a quarter of it would round to `high`.
  const auto spans = [](const Values& sample, double low, double last) {
    return std::ranges::min(sample) == low && std::ranges::max(sample) == last;
  };
  const Shape shape{200};
  BOOST_TEST(spans(on<xpu>(uniform(random, shape, 0x1p23, 0x1p23 + 2)), 0x1p23, 0x1p23 + 1));
  BOOST_TEST(spans(on<xpu>(uniform(random, shape, -0x1p-148, 0)), -0x1p-148, -0x1p-149));
  BOOST_TEST(
      spans(on<xpu>(uniform<double>(random, shape, 0x1p52, 0x1p52 + 2)), 0x1p52, 0x1p52 + 1));
  BOOST_TEST(spans(on<xpu>(uniform<float16>(random, shape, -1027, -1025)), -1027, -1026));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(normal_and_exponential_invert_their_distributions, xpu, Devices) {
  constexpr index_t kCount = 2000;
  const auto tails = [](const Values& sample, double mean, double deviation) {
    return table(kCount, [&](index_t i) {
      const double z = (sample.at(static_cast<std::size_t>(i)) - mean) / deviation;
      return std::copysign(2 * normal_cdf(-std::fabs(z)), z);
    });
  };
  const Values coarse = table(kCount, [](index_t i) {
    const std::uint32_t word = Sequence{8}.word(i);
    return ((word & 0x7FFFFFFF) + 0.5) * (word >> 31 != 0 ? -0x1p-31 : 0x1p-31);
  });
  const Values fine = table(kCount, [](index_t i) {
    const std::uint64_t pair = Sequence{8}.pair(i);
    return (static_cast<double>(pair << 12 >> 12) + 0.5) * (pair >> 63 != 0 ? -0x1p-52 : 0x1p-52);
  });
  Random random(8);
  const Values singles = on<xpu>(normal(random, Shape{kCount}, 1, 3));
  BOOST_TEST(difference(tails(singles, 1, 3), coarse, 1e-5) == "");
  BOOST_TEST(misfit(singles, [](double x) { return normal_cdf((x - 1) / 3); }) < 2);
  random = Random(8);
  const Values doubles = on<xpu>(normal<double>(random, Shape{kCount}));
  BOOST_TEST(difference(tails(doubles, 0, 1), fine, 2e-14) == "");

  random = Random(8);
  const Values waits = on<xpu>(exponential(random, Shape{kCount}, 4));
  const auto wait = [&](index_t i) {
    return -std::log(std::fabs(coarse.at(static_cast<std::size_t>(i)))) / 4;
  };
  BOOST_TEST(difference(waits, table(kCount, wait), 1e-6, 3e-8) == "");
  BOOST_TEST(misfit(waits, [](double x) { return -std::expm1(-4 * x); }) < 2);
}

BOOST_AUTO_TEST_CASE(the_rarest_bits_give_the_far_tails) {
  using Words = detail::serial::Pack<std::int32_t, 1>;
  using Pairs = detail::serial::Pack<std::int64_t, 1>;
  for (int bit = 0; bit <= 52; ++bit) {
    const std::int64_t bits = (std::int64_t{1} << bit) - 1;
    const double chance = static_cast<double>(bits) + 0.5;
    const double fine = detail::normal_from(Pairs(bits))[0];
    BOOST_TEST(difference({2 * normal_cdf(-fine)}, {chance * 0x1p-52}, 1e-13) == "");
    if (bit > 31) continue;
    const double coarse = detail::normal_from(Words(static_cast<std::int32_t>(bits)))[0];
    BOOST_TEST(difference({2 * normal_cdf(-coarse)}, {chance * 0x1p-31}, 2e-5) == "");
  }
  BOOST_TEST(detail::open_unit_from(Words(-1))[0] < 1);
  BOOST_TEST(detail::open_unit_from(Pairs(-1))[0] < 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(gamma_fits_its_distribution, xpu, Devices) {
  constexpr index_t kCount = kSample<xpu>;
  const Values ks{0.02, 0.5, 1, 2.5, 300, 1e14};
  const auto k = tensor_of<xpu, double>(Shape{6, 1}, ks);
  const auto scale = tensor_of<xpu, double>(Shape{1}, Values{0.25});
  Random random(9);
  const auto draw = gamma<double>(random, Shape{6, kCount}, k, scale);
  const Values all = on<xpu>(draw);
  for (std::size_t row = 0; row < ks.size(); ++row) {
    BOOST_TEST_CONTEXT("k " << ks[row]) {
      const auto cdf = [&](double x) { return gamma_cdf(ks[row], 4 * x); };
      BOOST_TEST(misfit(row_of(all, row, kCount), cdf) < 2);
    }
  }
  // With other neighbours in its pack, an element is the same.
  const Values turned = table(index_t{6} * 9, [&](index_t i) {
    return all.at(static_cast<std::size_t>(i % 6 * kCount + i / 6));
  });
  BOOST_TEST(difference(on<xpu>(transpose(slice(draw, 1, 0, 9))), turned) == "");

  const auto bad_k = vector_of<xpu, double>({0, -1, kNan, kInf, 1, 1, 1, 1, 1e-300});
  const auto bad_scale = vector_of<xpu, double>({1, 1, 1, 1, -1, kNan, kInf, 0, 1});
  BOOST_TEST(difference(on<xpu>(gamma<double>(random, Shape{9}, bad_k, bad_scale)),
                        {kNan, kNan, kNan, kNan, kNan, kNan, kNan, 0, 0}) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(poisson_fits_its_distribution, xpu, Devices) {
  constexpr index_t kCount = kSample<xpu>;
  const Values means{0.1, 3, 9.99, 10, 47.5, 2000, 1e15};
  Random random(10);
  const auto draw =
      poisson<double>(random, Shape{7, kCount}, tensor_of<xpu, double>(Shape{7, 1}, means));
  const Values all = on<xpu>(draw);
  BOOST_TEST(std::ranges::all_of(all, [](double x) { return x >= 0 && x == std::floor(x); }));
  for (std::size_t row = 0; row < means.size(); ++row) {
    BOOST_TEST_CONTEXT("mean " << means[row]) {
      const auto cdf = [&](double count) { return poisson_cdf(means[row], count); };
      BOOST_TEST(misfit(row_of(all, row, kCount), cdf, 1) < 2);
    }
  }
  const Values turned = table(index_t{7} * 9, [&](index_t i) {
    return all.at(static_cast<std::size_t>(i % 7 * kCount + i / 7));
  });
  BOOST_TEST(difference(on<xpu>(transpose(slice(draw, 1, 0, 9))), turned) == "");

  const auto odd = vector_of<xpu, double>({-1, kNan, kInf, 0, 1e300});
  BOOST_TEST(difference(on<xpu>(poisson<double>(random, Shape{5}, odd)),
                        {kNan, kNan, kNan, 0, 1e300}) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_poisson_of_a_gamma_is_a_negative_binomial, xpu, Devices) {
  const Shape shape{kSample<xpu>};
  const double k = 2.5;
  const double p = 0.2;
  Random random(11);
  TensorContainer<xpu, 1> counts(shape);
  CHECK_ONE_LAUNCH(counts = poisson(random, shape, gamma(random, shape, k, (1 - p) / p)));
  const auto cdf = [&](double count) {
    double total = 0;
    double chance = std::pow(p, k);
    for (int i = 0; i <= count; ++i) {
      total += chance;
      chance *= (1 - p) * (k + i) / (i + 1);
    }
    return total;
  };
  BOOST_TEST(misfit(values(counts), cdf, 1) < 2);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(dropout_is_one_launch, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{999}, 1);
  TensorContainer<xpu, 1> y(x.shape());
  for (const double keep : {0.25, 1.0, 0.0}) {
    Random random(12);
    CHECK_ONE_LAUNCH(y = where(bernoulli(random, x.shape(), keep), x / keep, 0));
    CHECK_VALUES(y, table(999, [&](index_t i) {
                   return Sequence{12}.unit(i) < keep ? static_cast<double>(i + 1) / keep : 0;
                 }));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(replays_equal_plain_runs, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{50}, 1);
  TensorContainer<xpu, 1> dropped(x.shape());
  TensorContainer<xpu, 1> noise(Shape{7}, Stream<xpu>());
  TensorContainer<xpu, 1> counts(Shape{5});
  const auto step = [&](Random& first, Random& second) {
    dropped = where(bernoulli(first, x.shape(), 0.5), x / 0.5, 0);
    noise = uniform(first, noise.shape());
    counts = poisson(second, counts.shape(), gamma(second, counts.shape(), 9.0, 50.0));
  };
  const auto results = [&] { return std::array{values(dropped), values(noise), values(counts)}; };
  Random plain(13);
  Random other_plain(14);
  auto random = std::make_unique<Random>(plain);
  Random other = other_plain;
  Graph<xpu> graph([&] { step(*random, other); });
  BOOST_TEST(random->offset() == 0U);
  const auto check_replay = [&] {
    const auto before = results();
    graph.replay();
    const auto replayed = results();
    step(plain, other_plain);
    BOOST_TEST((replayed == results()));
    BOOST_TEST((replayed[0] != before[0]));
  };
  step(plain, other_plain);
  step(*random, other);
  check_replay();
  check_replay();
  BOOST_TEST(difference(on<xpu>(uniform(*random, Shape{9})), units({13, 45}, 9)) == "");
  plain = Random(13, 48);
  check_replay();
  BOOST_TEST(random->offset() == 63U);

  *random = plain = Random(99, 1000);
  check_replay();
  const Random moved = std::move(other);
  random.reset();
  check_replay();
  BOOST_TEST(moved.offset() == other_plain.offset());

  // Replays that are queued together each have their own state.
  Graph<xpu> adds([&] { noise += uniform(plain, noise.shape()); });
  plain = Random(15);
  noise = uniform(plain, noise.shape(), 0, 1e-30);
  adds.replay();
  adds.replay();
  const auto both = [](index_t i) { return Sequence{15, 2}.unit(i) + Sequence{15, 4}.unit(i); };
  CHECK_VALUES(noise, table(7, both), 1e-7);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(what_a_replay_cannot_repeat_is_refused, xpu, Devices) {
  Random random(16);
  TensorContainer<xpu, 1> y(Shape{4});
  Graph<xpu> graph;
  BOOST_CHECK_EXCEPTION(graph.capture([] { (void)Random(1); }), Error, names_this_line());
  BOOST_CHECK_EXCEPTION(graph.capture([&] { (void)Random(random); }), Error, names_this_line());
  BOOST_CHECK_EXCEPTION(graph.capture([&] { (void)random.offset(); }), Error, names_this_line());

  auto escaped = uniform(random, Shape{0});
  graph.capture([&] { escaped = uniform(random, y.shape()); });
  BOOST_CHECK_EXCEPTION(y = escaped, Error, mentions("only be used in that block"));
  BOOST_CHECK_EXCEPTION(graph.capture([&] { y = escaped; }), Error, mentions("that block"));
  graph.replay();
  BOOST_TEST(random.offset() == 1U);
}

BOOST_AUTO_TEST_CASE(a_checkpoint_continues_the_sequence) {
  const Sequence words{0xF000000000000001, 3};
  Random random(words.seed);
  (void)uniform(random, Shape{10});
  const std::string path = "/tmp/gnomon_random_" + std::to_string(getpid()) + ".safetensors";
  save_checkpoint(path, {{"seed", static_cast<std::int64_t>(random.seed())},
                         {"offset", static_cast<std::int64_t>(random.offset())}});
  std::int64_t seed = 0;
  std::int64_t offset = 0;
  load_checkpoint(path, {{"seed", seed}, {"offset", offset}});
  BOOST_TEST(std::remove(path.c_str()) == 0);
  Random restored(seed, offset);
  BOOST_TEST(difference(on<cpu>(uniform(restored, Shape{10})), units(words, 10)) == "");
}

BOOST_AUTO_TEST_CASE(bad_parameters_throw_and_draw_nothing) {
  Random random(17);
  const Shape shape{3};
  const auto two = vector_of<cpu>({1, 2});
  BOOST_CHECK_EXCEPTION((void)uniform(random, shape, 2, 2), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION((void)gamma(random, shape, 0), ShapeError, mentions("gamma: k 0 must be"));
  BOOST_CHECK_EXCEPTION((void)poisson(random, shape, two), ShapeError, mentions("(2) does not"));
  BOOST_CHECK_THROW((void)bernoulli(random, shape, two), ShapeError);
  BOOST_CHECK_THROW((void)uniform(random, shape, 1, 1 + 1e-9), ShapeError);
  BOOST_CHECK_THROW((void)uniform(random, shape, -3e38, 3e38), ShapeError);
  BOOST_CHECK_THROW((void)uniform<float16>(random, shape, 0, 1e5), ShapeError);
  BOOST_CHECK_THROW((void)exponential(random, shape, 0), ShapeError);
  BOOST_CHECK_THROW((void)bernoulli(random, shape, 1.5), ShapeError);
  BOOST_CHECK_THROW((void)random_bits(random, Shape{-1}), ShapeError);
  for (const double bad : {-1.0, kNan, kInf}) {
    BOOST_CHECK_THROW((void)uniform(random, shape, 0, bad), ShapeError);
    BOOST_CHECK_THROW((void)normal(random, shape, bad * 1e39), ShapeError);
    BOOST_CHECK_THROW((void)normal(random, shape, 0, bad), ShapeError);
    BOOST_CHECK_THROW((void)exponential(random, shape, bad), ShapeError);
    BOOST_CHECK_THROW((void)bernoulli(random, shape, bad), ShapeError);
    BOOST_CHECK_THROW((void)gamma(random, shape, bad), ShapeError);
    BOOST_CHECK_THROW((void)gamma(random, shape, 1, bad), ShapeError);
    BOOST_CHECK_THROW((void)poisson(random, shape, bad), ShapeError);
  }
  BOOST_TEST(random.offset() == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
