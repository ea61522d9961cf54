// Pooling, im2col and their gradients.
#include <gnomon/testing.hpp>

#include "support/random.hpp"
#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(windows)

/// A case with fewer spatial axes gets leading ones of extent 1, so that one rank serves all.
template <class xpu, class T>
TensorContainer<xpu, 5, T> as_volumes(const CaseTensor& tensor) {
  Shape<5> shape = tensor.shape<5>();
  const int missing = 5 - tensor.rank();
  for (int axis = 0; axis < 2; ++axis) shape[axis] = std::exchange(shape[axis + missing], 1);
  return tensor_of<xpu, T>(shape, tensor.reals);
}

Shape<3> three_of(const Case& one, const std::string& key, index_t otherwise) {
  Shape<3> result{otherwise, otherwise, otherwise};
  if (!one.options.contains(key)) return result;
  const Values given = one.numbers(key);
  const int axes = one["x"].rank() - 2;
  for (int k = 0; k < axes; ++k) {
    result[3 - axes + k] = static_cast<index_t>(given[given.size() == 1 ? 0 : std::size_t(k)]);
  }
  return result;
}

detail::PerAxis per_axis(const Shape<3>& values) { return {values[0], values[1], values[2]}; }

PoolType type_of(const Case& one) {
  if (one.word("type") == "avg") return PoolType::avg;
  return one.word("type") == "sum" ? PoolType::sum : PoolType::max;
}

template <class E>
void expect_volumes(const Case& one, const std::string& name, const E& result) {
  if (!one.throws.empty()) return;
  Case wanted = one;
  auto& extents = wanted.tensors.at(name).extents;
  extents.insert(extents.begin() + 2, 5 - extents.size(), 1);
  wanted.expect(name, result);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pools_match_the_reference_cases, xpu, Devices) {
  for_each_case("pool", []<class T>(const Case& one, T /*zero*/) {
    const Shape<3> k = three_of(one, "kernel", 1);
    PoolOptions options{.type = type_of(one), .pad = per_axis(three_of(one, "pad", 0))};
    if (one.options.contains("stride")) options.stride = per_axis(three_of(one, "stride", 1));
    if (one.word("convention") == "full") options.convention = PoolConvention::full;
    options.count_include_pad = one.number("count_include_pad", 1) != 0;
    const auto x = as_volumes<xpu, T>(one["x"]);
    expect_volumes(one, "y", pool(x, {k[0], k[1], k[2]}, options));
    if (!one.tensors.contains("dy")) return;
    const auto dy = as_volumes<xpu, T>(one["dy"]);
    expect_volumes(one, "dx", pool_grad(dy, x, {k[0], k[1], k[2]}, options));
  });
  for_each_case("global_pool", []<class T>(const Case& one, T /*zero*/) {
    const auto x = as_volumes<xpu, T>(one["x"]);
    expect_volumes(one, "y", global_pool(x, {type_of(one)}));
    if (!one.tensors.contains("dy")) return;
    expect_volumes(one, "dx", global_pool_grad(as_volumes<xpu, T>(one["dy"]), x, {type_of(one)}));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(im2col_matches_the_reference_cases, xpu, Devices) {
  for_each_case("im2col", []<class T>(const Case& one, T /*zero*/) {
    const Shape<3> k = three_of(one, "kernel", 1);
    const Im2colOptions options{per_axis(three_of(one, "stride", 1)),
                                per_axis(three_of(one, "pad", 0)),
                                per_axis(three_of(one, "dilation", 1))};
    const auto x = as_volumes<xpu, T>(one["x"]);
    one.expect("y", im2col(x, {k[0], k[1], k[2]}, options));
    const auto dy = one["dy"].on<xpu, 3, T>();
    expect_volumes(one, "dx", col2im(dy, x.shape(), {k[0], k[1], k[2]}, options));
  });
}

/// Random windows over images that are often wider than a pack.
struct Geometry {
  Shape<4> x;
  Shape<2> kernel, stride, pad;

  explicit Geometry(Dice& dice)
      : x{1 + dice.below(2), dice.below(10), 1 + dice.below(6), 1 + dice.below(70)} {
    if (dice.one_in(16)) x = {1, 1, 2, 4200};
    // A GPU thread's pack then has windows of several rows.
    if (dice.one_in(5)) x = {1, 1, 20 + dice.below(200), 1 + dice.below(9)};
    for (int k = 0; k < 2; ++k) {
      kernel[k] = 1 + dice.below(5);
      stride[k] = 1 + dice.below(3);
      pad[k] = std::max(dice.below(kernel[k]), (kernel[k] - x[2 + k] + 1) / 2);
    }
  }
};

struct PlainPool {
  Plain<4> y, dy, dx;

  PlainPool(Dice& dice, const Geometry& g, const Plain<4>& x, const PoolOptions& options)
      : y{shape_of(g, options)}, dy(dice.plain(y.shape)), dx{g.x} {
    for_each_position(y.shape, [&](const Shape<4>& window) {
      std::vector<Shape<4>> elements;
      double padded_size = 0;
      for_each_position(g.kernel, [&](const Shape<2>& j) {
        const index_t row = window[2] * g.stride[0] - g.pad[0] + j[0];
        const index_t column = window[3] * g.stride[1] - g.pad[1] + j[1];
        if (row < g.x[2] + g.pad[0] && column < g.x[3] + g.pad[1]) ++padded_size;
        if (row < 0 || column < 0 || row >= g.x[2] || column >= g.x[3]) return;
        elements.emplace_back(window[0], window[1], row, column);
      });
      if (options.type == PoolType::max) {
        elements = {*std::ranges::max_element(elements, {}, [&](auto at) { return x[at]; })};
      }
      double divisor = options.count_include_pad ? padded_size : double(elements.size());
      if (options.type != PoolType::avg) divisor = 1;
      for (const Shape<4>& at : elements) {
        y[window] += x[at] / divisor;
        dx[at] += dy[window] / divisor;
      }
    });
  }

  static Shape<4> shape_of(const Geometry& g, const PoolOptions& options) {
    Shape<4> shape = g.x;
    for (int k = 0; k < 2; ++k) {
      const index_t room = g.x[2 + k] + 2 * g.pad[k] - g.kernel[k];
      shape[2 + k] = 1 + room / g.stride[k];
      if (options.convention == PoolConvention::full && room % g.stride[k] != 0 &&
          shape[2 + k] * g.stride[k] - g.pad[k] < g.x[2 + k]) {
        ++shape[2 + k];
      }
    }
    return shape;
  }
};

BOOST_AUTO_TEST_CASE_TEMPLATE(pools_of_any_layout_match_plain_loops, xpu, Devices) {
  for_seeds(std::is_same_v<xpu, cpu> ? 300 : 40, [](Dice& dice) {
    const Geometry g(dice);
    const PoolOptions options{static_cast<PoolType>(dice.below(3)),
                              {g.stride[0], g.stride[1]},
                              {g.pad[0], g.pad[1]},
                              static_cast<PoolConvention>(dice.below(2)),
                              dice.one_in(2)};
    const auto contents = dice.plain(g.x);
    const PlainPool plain(dice, g, contents, options);
    const auto x = dice.strided<xpu>(contents);
    const auto y = dice.strided<xpu>(plain.dy);
    const auto dy = dice.strided<xpu>(plain.dy);
    CHECK_VALUES(-pool(x.view * 2, {g.kernel[0], g.kernel[1]}, options) / -2, plain.y.values, 1e-6,
                 1e-6);
    y.view = pool(x.view, {g.kernel[0], g.kernel[1]}, options);
    BOOST_TEST(difference(y.read(), plain.y.values, 1e-6, 1e-6) == "");
    x.view = pool_grad(dy.view, x.view, {g.kernel[0], g.kernel[1]}, options);
    BOOST_TEST(difference(x.read(), plain.dx.values, 1e-5, 1e-5) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(columns_of_any_layout_match_plain_loops, xpu, Devices) {
  for_seeds(std::is_same_v<xpu, cpu> ? 100 : 16, [](Dice& dice) {
    Geometry g(dice);
    const index_t dilation = 1 + dice.below(2);
    Shape<6> apart{g.x[0], g.x[1], g.kernel[0], g.kernel[1], 0, 0};
    for (int k = 0; k < 2; ++k) {
      g.pad[k] *= dilation;
      if (dilation > 1) ++g.pad[k];
      while (g.x[2 + k] + 2 * g.pad[k] <= dilation * (g.kernel[k] - 1)) ++g.pad[k];
      apart[4 + k] =
          1 + (g.x[2 + k] + 2 * g.pad[k] - dilation * (g.kernel[k] - 1) - 1) / g.stride[k];
    }
    const Shape shape{g.x[0], g.x[1] * g.kernel.size(), apart[4] * apart[5]};
    const auto contents = dice.plain(g.x);
    const auto slopes = dice.plain(shape);
    Plain<4> gradient{g.x};
    auto slope = slopes.values.begin();
    const auto columns = tabulate(apart, [&](const Shape<6>& at) {
      const Shape pixel{at[0], at[1], at[4] * g.stride[0] - g.pad[0] + at[2] * dilation,
                        at[5] * g.stride[1] - g.pad[1] + at[3] * dilation};
      const double dy = *slope++;
      if (pixel[2] < 0 || pixel[3] < 0 || pixel[2] >= g.x[2] || pixel[3] >= g.x[3]) return 0.0;
      gradient[pixel] += dy;
      return contents[pixel];
    });
    const Im2colOptions options{{g.stride[0], g.stride[1]}, {g.pad[0], g.pad[1]}, dilation};
    const auto x = dice.strided<xpu>(contents);
    const auto y = dice.strided<xpu>(slopes);
    const auto dy = dice.strided<xpu>(slopes);
    y.view = im2col(x.view, {g.kernel[0], g.kernel[1]}, options);
    x.view = col2im(dy.view, g.x, {g.kernel[0], g.kernel[1]}, options);
    BOOST_TEST(difference(y.read(), columns.values) == "");
    BOOST_TEST(difference(x.read(), gradient.values) == "");
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_gradients_match_finite_differences, xpu, Devices) {
  const Shape shape{1, 1, 1, 3, 4};
  const auto x = tensor_of<xpu, double>(shape, {4, 9, 2, 11, 3, 5, 7, 0, 8, 1, 6, 10});
  for (const PoolType type : {PoolType::max, PoolType::avg, PoolType::sum}) {
    const PoolOptions options{.type = type, .stride = {1, 1, 2}, .pad = {0, 1, 1}};
    check_gradient(
        [&](const auto& v) { return pool(v, {1, 2, 3}, options); },
        [&](const auto& v, const auto& dy) { return pool_grad(dy, v, {1, 2, 3}, options); }, x,
        counting_tensor<xpu, double>(Shape{1, 1, 1, 4, 2}, 1));
    check_gradient([&](const auto& v) { return global_pool(v, {type}); },
                   [&](const auto& v, const auto& dy) { return global_pool_grad(dy, v, {type}); },
                   x, counting_tensor<xpu, double>(Shape{1, 1, 1, 1, 1}, 3));
  }
  check_gradient([&](const auto& v) { return im2col(v, {1, 2, 2}); },
                 [&](const auto& /*v*/, const auto& dy) { return col2im(dy, shape, {1, 2, 2}); }, x,
                 counting_tensor<xpu, double>(Shape{1, 4, 6}, 1));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_maximum_takes_the_first_nan_and_never_the_pad, xpu, Devices) {
  const auto x = tensor_of<xpu>(Shape{1, 1, 2, 4}, {1, kNan, -kInf, -kInf, kNan, 9, -kInf, -kInf});
  const auto dy = tensor_of<xpu>(Shape{1, 1, 1, 2}, {3, 5});
  CHECK_VALUES(pool(x, {2, 2}), {kNan, -kInf});
  CHECK_VALUES(pool_grad(dy, x, {2, 2}), {0, 3, 5, 0, 0, 0, 0, 0});
  const auto masked = x.slice(3, 2, 4);
  CHECK_VALUES(pool_grad(dy, masked, {2, 2}, {.pad = {0, 1}}), {3, 5, 0, 0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_pool_fuses_and_may_overwrite_its_input, xpu, Devices) {
  const auto x = tensor_of<xpu>(Shape{1, 1, 1, 4}, {1, 2, 3, 4});
  const TensorContainer<xpu, 4> y(Shape{1, 1, 1, 2});
  CHECK_ONE_LAUNCH(y = -pool(x * 2, {1, 2}) / -2);
  CHECK_VALUES(y, {2, 4});
  x = pool(x, {1, 3}, {.type = PoolType::sum, .stride = 1, .pad = {0, 1}});
  CHECK_VALUES(x, {3, 6, 9, 7});
  x = col2im(x.reshape(Shape{1, 1, 4}), x.shape(), {1, 1});
  CHECK_VALUES(x, {3, 6, 9, 7});
}

BOOST_AUTO_TEST_CASE(bad_windows_name_their_cause) {
  const TensorContainer<cpu, 4> x(Shape{1, 1, 4, 4}, 1);
  BOOST_CHECK_EXCEPTION((void)pool(x, {5, 2}), ShapeError, names_this_line());
  BOOST_CHECK_EXCEPTION((void)pool(x, {2, 2}, {.pad = 2}), ShapeError,
                        mentions("below the kernel"));
  BOOST_CHECK_EXCEPTION((void)pool(x, {2, 2}, {.stride = {1, 1, 1}}), ShapeError,
                        mentions("lists 3"));
  BOOST_CHECK_EXCEPTION((void)pool_grad(x, x, {2, 2}), ShapeError, mentions("dy"));
  BOOST_CHECK_EXCEPTION((void)global_pool(x.slice(2, 0, 0)), ShapeError, mentions("empty"));
  BOOST_CHECK_EXCEPTION((void)im2col(x, {2, 2}, {.dilation = 4}), ShapeError, mentions("not fit"));
  BOOST_CHECK_EXCEPTION((void)col2im(x[0], x.shape(), {2, 2}), ShapeError, mentions("columns"));
}

BOOST_AUTO_TEST_SUITE_END()
