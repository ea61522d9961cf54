// Maps that cannot move 16 bytes at a time, where a GPU thread's pack has elements far apart.
#include "support/random.hpp"

using namespace gnomon;
using namespace support;

namespace tall_pack_checks {

/// With each row a thread has one more element, so the counts cross the ends of its packs.
constexpr index_t kRowCounts[] = {1, 7, 8, 9, 15, 16, 17, 100, 1301};

template <class xpu, class T>
void check_odd_rows(Shape<2> shape) {
  BOOST_TEST_CONTEXT(to_string(shape)) {
    Dice dice(static_cast<unsigned>(shape[0]));
    const auto contents = dice.indices(shape, 40);
    const auto bias = dice.indices(Shape{1, shape[1]}, 40);
    const index_t pitch = shape[1] + 2;
    const Strided<xpu, 2, T> y(contents, {pitch, 1}, 1, 1 + shape[0] * pitch);
    y.view += y.view + tensor_of<xpu, T>(bias.shape, bias.values);
    const auto wanted = tabulate(shape, [&](auto at) { return 2 * contents[at] + bias[at]; });
    BOOST_TEST(difference(y.read(), wanted.values) == "");
  }
}

}  // namespace tall_pack_checks

using namespace tall_pack_checks;

BOOST_AUTO_TEST_SUITE(tall_packs)

BOOST_AUTO_TEST_CASE_TEMPLATE(each_element_is_updated_once, xpu, Devices) {
  for (const index_t rows : kRowCounts) {
    check_odd_rows<xpu, float>({rows, 5});
    check_odd_rows<xpu, float16>({rows, 5});
  }
  check_odd_rows<xpu, float16>({1301, 701});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(tall_and_wide_packs_round_alike, xpu, Devices) {
  const index_t n = 1024;
  const auto contents = tabulate(
      Shape{3, n}, [](auto at) { return std::sin(static_cast<double>(at[0] * n + at[1])); });
  const auto results_from = [&](index_t origin) {
    const Strided<xpu, 2, float> x(contents, {n, 1}, origin, 4 * n);
    return values(x.view[0] * x.view[1] + x.view[2] * x.view[2] - 1.3 * x.view[0]);
  };
  BOOST_TEST(difference(results_from(1), results_from(0)) == "");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_tall_tile_may_be_flipped, xpu, Devices) {
  for (const index_t columns : {31, 33, 64, 97}) {
    const auto contents = Dice(1).plain(Shape{45, columns});
    const auto x = tensor_of<xpu, float16>(contents.shape, contents.values);
    CHECK_VALUES(transpose(flip(x, 1)), tabulate(Shape{columns, 45}, [&](auto at) {
                                          return contents[{at[1], columns - 1 - at[0]}];
                                        }).values);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(only_mentions_of_one_view_share_a_tile, xpu, Devices) {
  const auto contents = Dice(6).plain(Shape{41, 50});
  const auto x = tensor_of<xpu>(contents.shape, contents.values);
  const auto upper = x.slice(0, 0, 40).transpose();
  const auto lower = x.slice(0, 1, 41).transpose();
  CHECK_VALUES(upper * lower + upper, tabulate(upper.shape(), [&](auto at) {
                                        return contents[{at[1], at[0]}] *
                                               (contents[{at[1] + 1, at[0]}] + 1);
                                      }).values);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(each_lane_may_have_its_own_index, xpu, Devices) {
  const auto contents = Dice(2).plain(Shape{50});
  const auto x = tensor_of<xpu>(contents.shape, contents.values);
  for (const index_t count : kRowCounts) {
    auto picks = Dice(3).indices(Shape{count}, 50);
    auto wanted =
        tabulate(picks.shape, [&](auto at) { return contents[{static_cast<index_t>(picks[at])}]; });
    const TensorContainer<xpu, 1> y(picks.shape, 9);
    const auto take_in = [&](IndexMode mode) {
      y = take(x, tensor_of<xpu, std::int64_t>(picks.shape, picks.values), {.mode = mode});
      y.stream().synchronize();
    };
    take_in(IndexMode::raise);
    CHECK_VALUES(y, wanted.values);
    // Its low 32 bits are a valid index.
    picks.values.back() += 50 * 0x1p32;
    take_in(IndexMode::wrap);
    CHECK_VALUES(y, wanted.values);
    BOOST_CHECK_EXCEPTION(take_in(IndexMode::raise), IndexError,
                          mentions("at (" + std::to_string(count - 1) + ")"));
    wanted.values.back() = 0;
    CHECK_VALUES(y, wanted.values);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_length_is_shared_by_a_pack_or_differs_in_each_lane, xpu, Devices) {
  for (const Shape<2> shape : {Shape{300, 3}, Shape{3, 300}, Shape{41, 67}, Shape{5, 999}}) {
    for (const int time_axis : {0, 1}) {
      const auto contents = Dice(4).plain(shape);
      const auto lengths = Dice(5).indices(Shape{shape[1 - time_axis]}, shape[time_axis] + 1);
      const auto length_at = [&](Shape<2> at) {
        return static_cast<index_t>(lengths[{at[1 - time_axis]}]);
      };
      const auto x = tensor_of<xpu, float16>(shape, contents.values);
      const auto given = tensor_of<xpu, std::int32_t>(lengths.shape, lengths.values);
      CHECK_VALUES(sequence_mask(x, given, {.value = 7, .time_axis = time_axis}),
                   tabulate(shape, [&](auto at) {
                     return at[time_axis] < length_at(at) ? contents[at] : 7;
                   }).values);
      CHECK_VALUES(sequence_reverse(x, given, {.time_axis = time_axis}),
                   tabulate(shape, [&](auto at) {
                     if (at[time_axis] < length_at(at))
                       at[time_axis] = length_at(at) - 1 - at[time_axis];
                     return contents[at];
                   }).values);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
