// ROI pooling and its gradient.
#include <gnomon/testing.hpp>

#include "support/random.hpp"
#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

namespace {

/// The position of a bin's first largest pixel, or -1, straight from the definition.
index_t plain_argmax(const Plain<4>& x, const Plain<2>& rois, const RoiPoolOptions& options,
                     Shape<4> bin) {
  const auto image = static_cast<index_t>(rois[{bin[0], 0}]);
  const auto covers = [&](index_t pixel, int first_field, index_t index, index_t bins) {
    const index_t first = std::lround(rois[{bin[0], first_field}] * options.spatial_scale);
    const index_t length = std::max<index_t>(
        std::lround(rois[{bin[0], first_field + 2}] * options.spatial_scale) - first + 1, 1);
    return (pixel - first + 1) * bins > index * length &&
           (pixel - first) * bins < (index + 1) * length;
  };
  index_t best = -1;
  for (index_t pixel = 0; image >= 0 && pixel < x.shape[2] * x.shape[3]; ++pixel) {
    const auto value = [&](index_t at) {
      return x[{image, bin[1], at / x.shape[3], at % x.shape[3]}];
    };
    if (covers(pixel / x.shape[3], 2, bin[2], options.height) &&
        covers(pixel % x.shape[3], 1, bin[3], options.width) &&
        (best < 0 || value(pixel) > value(best))) {
      best = pixel;
    }
  }
  return best;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(regions)

BOOST_AUTO_TEST_CASE_TEMPLATE(roi_pool_matches_the_reference_cases, xpu, Devices) {
  for_each_case("roi_pool", []<class T>(const Case& one, T /*zero*/) {
    const RoiPoolOptions options{static_cast<index_t>(one.number("height", 0)),
                                 static_cast<index_t>(one.number("width", 0)),
                                 one.number("spatial_scale", 1)};
    const auto x = one["x"].on<xpu, 4, T>();
    const auto rois = one["rois"].on<xpu, 2, T>();
    one.expect("y", roi_pool(x, rois, options));
    TensorContainer<xpu, 4, T> y;
    TensorContainer<xpu, 4, index_t> positions;
    tie(y, positions) = roi_pool_with_argmax(x, rois, options);
    one.expect("y", y);
    one.expect("argmax", positions);
    one.expect("dx", roi_pool_grad(one["dy"].on<xpu, 4, T>(), positions, rois, x.shape(), options));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(roi_pool_and_its_gradient_match_plain_loops, xpu, Devices) {
  for_seeds(30, [](Dice& dice) {
    const auto contents =
        dice.plain(Shape{1 + dice.below(3), dice.below(9), 1 + dice.below(9), 1 + dice.below(9)});
    const RoiPoolOptions options{1 + dice.below(7), 1 + dice.below(7), dice.one_in(2) ? 1 : 0.5};
    const auto boxes = tabulate(Shape{dice.below(dice.one_in(4) ? 40 : 5), 5}, [&](auto at) {
      return static_cast<double>(at[1] == 0 ? dice.below(contents.shape[0] + 1) - 1
                                            : dice.below(16) - 3);
    });
    const Shape shape{boxes.shape[0], contents.shape[1], options.height, options.width};
    const auto slopes = dice.plain(shape);
    Plain<4> maxima{shape};
    Plain<4> gradient{contents.shape};
    const auto positions = tabulate(shape, [&](auto bin) {
      const index_t best = plain_argmax(contents, boxes, options, bin);
      if (best < 0) return -1.0;
      const Shape pixel{static_cast<index_t>(boxes[{bin[0], 0}]), bin[1], best / contents.shape[3],
                        best % contents.shape[3]};
      maxima[bin] = 2 * contents[pixel];
      gradient[pixel] += 2 * slopes[bin];
      return static_cast<double>(best);
    });

    const auto x = dice.strided<xpu>(contents);
    const auto rois = dice.strided<xpu>(boxes);
    const auto y = dice.strided<xpu>(slopes);
    const auto dy = dice.strided<xpu>(slopes);
    const auto found = dice.strided<xpu, index_t>(Plain<4>{shape});
    tie(y.view, found.view) = roi_pool_with_argmax(x.view * 2, rois.view, options);
    x.view = roi_pool_grad(dy.view * 2, found.view, rois.view, contents.shape, options);
    BOOST_TEST(difference(y.read(), maxima.values) == "");
    BOOST_TEST(difference(found.read(), positions.values) == "");
    BOOST_TEST(difference(x.read(), gradient.values) == "");
  });
}

BOOST_AUTO_TEST_CASE(packs_of_channels_of_a_tensor_match_plain_loops) {
  for_seeds(12, [](Dice& dice) {
    const auto contents = dice.plain(Shape{2, dice.one_in(4) ? 270 : 14 + dice.below(30), 5, 6});
    const RoiPoolOptions options{1 + dice.below(10), dice.one_in(2) ? 9 : 2};
    const auto boxes = tabulate(Shape{3, 5}, [&](auto at) {
      return static_cast<double>(at[1] == 0 ? at[0] - 1 : dice.below(5) + (at[1] > 2 ? 3 : -2));
    });
    Plain<4> maxima{Shape{3, contents.shape[1], options.height, options.width}};
    const auto positions = tabulate(maxima.shape, [&](auto bin) {
      const index_t best = plain_argmax(contents, boxes, options, bin);
      if (best >= 0) maxima[bin] = contents[{bin[0] - 1, bin[1], best / 6, best % 6}];
      return static_cast<double>(best);
    });
    const auto x = dice.strided<cpu>(contents);
    const auto rois = dice.strided<cpu>(boxes);
    const auto y = dice.strided<cpu>(Plain<4>{maxima.shape});
    const auto found = dice.strided<cpu, index_t>(Plain<4>{maxima.shape});
    tie(y.view, found.view) = roi_pool_with_argmax(x.view, rois.view, options);
    BOOST_TEST(difference(y.read(), maxima.values) == "");
    BOOST_TEST(difference(found.read(), positions.values) == "");
    CHECK_VALUES(roi_pool(x.view, rois.view, options), maxima.values);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_gradient_is_right_whether_or_not_a_plane_fits_on_chip, xpu,
                              Devices) {
  for (const index_t side : {10, 70}) {
    Dice dice(5);
    const Shape shape{45, 5, 9, 9};
    const auto slopes = dice.plain(shape);
    const auto pixels = dice.indices(shape, side * side);
    const auto boxes = dice.indices(Shape{45, 5}, 2);
    Plain<4> gradient{Shape{2, 5, side, side}};
    for_each_position(shape, [&](auto bin) {
      const auto pixel = static_cast<index_t>(pixels[bin]);
      gradient[{static_cast<index_t>(boxes[{bin[0], 0}]), bin[1], pixel / side, pixel % side}] +=
          slopes[bin];
    });
    CHECK_VALUES(roi_pool_grad(tensor_of<xpu>(shape, slopes.values),
                               tensor_of<xpu, index_t>(shape, pixels.values),
                               tensor_of<xpu>(boxes.shape, boxes.values), gradient.shape,
                               {.height = 9, .width = 9}),
                 gradient.values);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_gradient_matches_finite_differences, xpu, Devices) {
  const auto x = tensor_of<xpu, double>(Shape{1, 1, 3, 3}, {4, 9, 2, 3, 5, 7, 8, 1, 6});
  const auto rois = tensor_of<xpu, double>(Shape{2, 5}, {0, 0, 0, 2, 2, 0, 1, 1, 2, 2});
  const RoiPoolOptions options{.height = 2, .width = 2};
  const auto gradient = [&](const auto& v, const auto& dy) {
    TensorContainer<xpu, 4, double> y;
    TensorContainer<xpu, 4, index_t> positions;
    tie(y, positions) = roi_pool_with_argmax(v, rois, options);
    return roi_pool_grad(dy, std::move(positions), rois, v.shape(), options);
  };
  check_gradient([&](const auto& v) { return roi_pool(v, rois, options); }, gradient, x,
                 counting_tensor<xpu, double>(Shape{2, 1, 2, 2}, 1));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_corner_is_scaled_and_then_rounded, xpu, Devices) {
  // 5 * 0.7F is 3.5 once rounded to float, and a little less before.
  const auto rois = tensor_of<xpu>(Shape{1, 5}, {0, 0, 0, 5, 0});
  CHECK_VALUES(roi_pool(counting_tensor<xpu>(Shape{1, 1, 1, 6}), rois, {1, 1, 0.7}), {4});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(bad_boxes_and_positions_touch_nothing, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{1, 1, 2, 2});
  const auto rois = tensor_of<xpu>(Shape{2, 5}, {0, 0, 0, 1, 1, 1, 0, 0, 1, 1});
  const RoiPoolOptions options{.height = 1, .width = 1};
  const auto dy = tensor_of<xpu>(Shape{2, 1, 1, 1}, {5, 6});
  const auto positions = tensor_of<xpu, index_t>(dy.shape(), {3, 4});
  const auto backward = [&] {
    x = roi_pool_grad(dy, positions, rois, x.shape(), options);
    x.stream().synchronize();
  };
  BOOST_CHECK_EXCEPTION(values(roi_pool(x, rois, options)), IndexError,
                        mentions("batch index 1 at (1, 0)"));
  BOOST_CHECK_EXCEPTION(backward(), IndexError, mentions("batch index 1 at (1, 0)"));
  CHECK_VALUES(x, {0, 0, 0, 5});
  rois[1].slice(0, 0, 1) = 0;
  BOOST_CHECK_EXCEPTION(backward(), IndexError, mentions("argmax 4 at (1, 0, 0, 0)"));
  CHECK_VALUES(x, {0, 0, 0, 5});
  BOOST_CHECK_EXCEPTION((void)roi_pool(x, rois.slice(1, 0, 4), options), ShapeError,
                        names_this_line());
  BOOST_CHECK_THROW((void)roi_pool_grad(x, positions, rois, x.shape(), options), ShapeError);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(many_channels_of_a_formula_share_each_bin, xpu, Devices) {
  Dice dice(3);
  auto contents = dice.plain(Shape{1, 70, 4, 4});
  contents[{0, 9, 1, 0}] = contents[{0, 9, 1, 1}] = kNan;
  Plain<4> best{Shape{2, 70, 2, 2}};
  Plain<4> places{best.shape, Values(best.values.size(), -1)};
  for_each_position(contents.shape, [&](auto at) {
    const Shape<4> bin{0, at[1], at[2] / 2, at[3] / 2};
    if (places[bin] >= 0 && (std::isnan(best[bin]) || contents[at] <= best[bin])) return;
    best[bin] = contents[at];
    places[bin] = static_cast<double>(at[2] * 4 + at[3]);
  });
  const auto x = tensor_of<xpu, double>(contents.shape, contents.values);
  const auto rois = tensor_of<xpu>(Shape{2, 5}, Values{0, 0, 0, 3, 3, -1, 0, 0, 3, 3});
  const RoiPoolOptions options{.height = 2, .width = 2};
  CHECK_VALUES(roi_pool(cast<float>(sign(x) * sqrt(x * x)), rois, options), best.values);
  TensorContainer<xpu, 4> y;
  TensorContainer<xpu, 4, index_t> positions;
  tie(y, positions) = roi_pool_with_argmax(eval(cast<float>(x)), rois, options);
  CHECK_VALUES(y, best.values);
  CHECK_VALUES(positions, places.values);
}

BOOST_AUTO_TEST_SUITE_END()
