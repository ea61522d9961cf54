// Each form of docs/porting.md, against values worked out from what mshadow's name means.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <gnomon/io.hpp>
#include <gnomon/linalg.hpp>
#include <gnomon/random.hpp>

#include "support/random.hpp"

using namespace gnomon;
using namespace support;

BOOST_AUTO_TEST_SUITE(porting)

#if defined(__CUDACC__)
__global__ void kernel() {}

BOOST_AUTO_TEST_CASE(streams_devices_and_checks) {
  using xpu = gpu;
  const int device = 0;
  const StreamScope scope{Stream<xpu>(device)};
  const TensorContainer<xpu, 1> x(Shape{4});
  BOOST_TEST((x.stream().native() != nullptr));

  const Stream<xpu> stream;
  Tensor<xpu, 1> t = x;
  const Shape strides{1};
  t.rebind({t.data(), t.shape(), strides, stream});
  BOOST_TEST((t.stream().native() == stream.native()));
  stream.synchronize();
  BOOST_TEST(cudaStreamQuery(stream.native()) == cudaSuccess);

  kernel<<<1, 2048>>>();
  BOOST_CHECK_EXCEPTION(CUDA_POST_KERNEL_CHECK(kernel), CudaError, mentions("kernel"));
  const cudaError_t status = cudaErrorInvalidValue;
  BOOST_CHECK_EXCEPTION(
      throw CudaError(cudaGetErrorString(status), status, true, SourceLocation::current()),
      CudaError, [](const CudaError& error) { return error.code() == 1; });
}
#endif

/// The other suites run these operators on the gpu.
using xpu = cpu;

template <int N>
TensorContainer<xpu, N> floats(Shape<N> shape, const Values& elements) {
  return tensor_of<xpu>(shape, elements);
}

TensorContainer<xpu, 1, index_t> integers(const Values& elements) {
  return vector_of<xpu, index_t>(elements);
}

std::string without_spaces(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

BOOST_AUTO_TEST_CASE(every_form_of_the_manual_is_in_a_test) {
  std::string code;
  for (const char* file : {"suite/porting_test.cu", "distributed/ranks.cu"}) {
    std::ifstream source(std::string(GNOMON_TEST_VECTORS "/../") + file);
    for (std::string line; std::getline(source, line);) {
      code += without_spaces(line.substr(0, line.find("//")));
    }
  }
  std::ifstream page(GNOMON_TEST_VECTORS "/../../docs/porting.md");
  int forms = 0;
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| ") || line.starts_with("| mshadow |")) continue;
    const auto cells = split(line, '|');
    BOOST_TEST_REQUIRE(cells.size() == 5U);
    const auto parts = split(cells[2], '`');
    if (parts.size() == 1 && !parts[0].starts_with(" None: ")) BOOST_ERROR("no form in " << line);
    for (std::size_t i = 1; i < parts.size(); i += 2, ++forms) {
      if (code.find(without_spaces(parts[i])) == std::string::npos) {
        BOOST_ERROR("no test has " << parts[i]);
      }
    }
  }
  BOOST_TEST(forms > 0);
}

BOOST_AUTO_TEST_CASE(shapes_and_layouts) {
  {
    const auto s = Shape{2, 3, 4};
    BOOST_TEST(s.size() == 24);
    BOOST_TEST(to_string(Shape{s.size()}) == to_string(Shape{24}));
    BOOST_TEST((Shape{s.size() / s[-1], s[-1]} == Shape{6, 4}));
    BOOST_TEST((Shape{s[1], s[2]} == Shape{3, 4}));
    BOOST_TEST((Shape{s[0], s[1]} == Shape{2, 3}));
    BOOST_TEST(s[0] * s[1] == 6);
  }
  Shape s{2, 3, 4, 5};
  s = Shape{s[0], s[2], s[3], s[1]};
  BOOST_TEST((s == Shape{2, 4, 5, 3}));
  BOOST_TEST((Shape{s[0], s[3], s[1], s[2]} == Shape{2, 3, 4, 5}));
}

BOOST_AUTO_TEST_CASE(views_and_containers) {
  const auto x = counting_tensor<xpu>(Shape{2, 1, 4});
  float* const pointer = x.data();
  const Shape shape{2, 3};
  const index_t pitch = 4;
  const Tensor<xpu, 2> t(pointer, shape, Shape{pitch, 1});
  Tensor<xpu, 2> u;
  u.rebind(t);
  CHECK_VALUES(u, {0, 1, 2, 4, 5, 6});
  BOOST_TEST((u.data() == pointer && t.data() == pointer && t.shape() == shape));
  BOOST_TEST((t.stride(0) == 4 && t.size(1) == 3 && t.size(0) * t.stride(0) == 8));
  BOOST_TEST(!t.is_contiguous());
  const index_t begin = 0;
  const index_t end = 1;
  CHECK_VALUES(t[1], {4, 5, 6});
  CHECK_VALUES(t.slice(0, begin, end), {0, 1, 2});
  CHECK_VALUES(t.transpose(), {0, 4, 1, 5, 2, 6});
  CHECK_VALUES(x.reshape(Shape{-1}), counting(8));
  BOOST_TEST((x.reshape(Shape{-1, x.size(-1)}).shape() == Shape{2, 4}));

  const Stream<xpu> stream;
  const float value = 7;
  TensorContainer<xpu, 2> c(shape, value, stream);
  CHECK_VALUES(c, Values(6, 7));
  const Tensor<xpu, 2>& dst = c;
  const Tensor<xpu, 2>& src = t;
  copy(dst, src);
  CHECK_VALUES(c, {0, 1, 2, 4, 5, 6});
  const index_t held = memory_stats<xpu>().in_use;
  c = TensorContainer<xpu, 2>();
  BOOST_TEST(memory_stats<xpu>().in_use < held);
  c.resize(shape);
  c = value;
  CHECK_VALUES(c, Values(6, 7));
}

BOOST_AUTO_TEST_CASE(type_flags_choose_types) {
  const auto body = []<class T>(T zero) {
    const bool is_signed = static_cast<double>(static_cast<T>(-1)) < 0;
    return std::tuple(static_cast<int>(element_type_of<T>()), sizeof zero, is_signed,
                      static_cast<double>(static_cast<T>(1.5F)));
  };
  using Traits = std::tuple<int, std::size_t, bool, double>;
  for (const Traits& wanted :
       {Traits{0, 4, true, 1.5}, Traits{1, 8, true, 1.5}, Traits{2, 2, true, 1.5},
        Traits{3, 1, false, 1}, Traits{4, 4, true, 1}, Traits{5, 1, true, 1}, Traits{6, 8, true, 1},
        Traits{7, 1, false, 1}, Traits{12, 2, true, 1.5}}) {
    const int flag = std::get<0>(wanted);
    const auto type = static_cast<ElementType>(flag);
    BOOST_TEST((dispatch(type, body) == wanted));
    if (flag < 3) {
      BOOST_TEST((dispatch<float, double, float16>(type, body) == wanted));
    } else {
      BOOST_CHECK_EXCEPTION((dispatch<float, double, float16>(type, body)), Error,
                            names_this_line());
    }
  }
  BOOST_TEST((element_type_of<float16>() == static_cast<ElementType>(2)));
  BOOST_CHECK_EXCEPTION(dispatch(static_cast<ElementType>(8), body), Error, mentions("type 8"));
}

BOOST_AUTO_TEST_CASE(files_keep_shape_and_values) {
  const std::string path =
      std::filesystem::temp_directory_path() / ("gnomon_porting_" + std::to_string(getpid()));
  const auto m = counting_tensor<xpu>(Shape{2, 3});
  save_npy(path, m);
  const auto loaded = load_npy<xpu, 2>(path);
  std::filesystem::remove(path);
  BOOST_TEST(loaded.shape() == m.shape());
  CHECK_VALUES(loaded, counting(6));
}

struct op {
  GNOMON_XINLINE static float Map(float a, float b) { return 10 * a + b; }
};

struct Reducer {
  GNOMON_XINLINE static void SetInitValue(float& total) { total = 1; }
  GNOMON_XINLINE static void Reduce(volatile float& total, float value) { total = total * value; }
};

BOOST_AUTO_TEST_CASE(arithmetic_and_products) {
  const auto a = floats(Shape{2, 2}, {1, 2, 3, 4});
  const auto b = floats(Shape{2, 2}, {2, 4, 6, 8});
  const TensorContainer<xpu, 2> y(a.shape());
  CHECK_VALUES(y = (a + b) * a - b / 2, {2, 10, 24, 44});
  CHECK_VALUES(y += a, {3, 12, 27, 48});
  CHECK_VALUES(y /= a, {3, 6, 9, 12});
  CHECK_VALUES(y -= a, {2, 4, 6, 8});
  CHECK_VALUES(y *= a, {2, 8, 18, 32});
  CHECK_VALUES(F<op>(a, b), {12, 24, 36, 48});
  CHECK_VALUES(y = 2.5, Values(4, 2.5));
  CHECK_VALUES(cast<std::int32_t>(y), Values(4, 2));
  CHECK_VALUES(sum(a), {10});
  CHECK_VALUES(max(a), {4});
  CHECK_VALUES(min(a), {1});
  CHECK_VALUES(reduce<Reducer>(a), {24});

  CHECK_VALUES(0.5 * dot(a.transpose(), b), {10, 14, 14, 20});
  const auto p = a.reshape(Shape{2, 2, 1});
  const auto q = b.reshape(Shape{2, 2, 1});
  CHECK_VALUES(dot(p.transpose({0, 2, 1}), q), {10, 50});
  const auto v = a[0];
  const auto w = a[1];
  CHECK_VALUES(dot(v, a), {7, 10});
  CHECK_VALUES(expand_dims(v, 1) * w, {3, 4, 6, 8});
  CHECK_VALUES(dot(v, w), {11});
  CHECK_VALUES(sum(expand_dims(a, 2) * b, 1), {14, 20, 30, 44});
}

BOOST_AUTO_TEST_CASE(reductions_along_axes) {
  const auto x = floats(Shape{2, 2, 2}, {1, 5, 3, 5, 8, 2, 4, 6});
  const auto m = x[0];
  CHECK_VALUES(sum(m, 0), {4, 10});
  CHECK_VALUES(sum(x, {0, 2}), {16, 18});
  CHECK_VALUES(max(x, {0, 2}), {8, 6});
  CHECK_VALUES(max(x, 1), {3, 5, 8, 6});
  CHECK_VALUES(argmax(x, 1), {1, 0, 0, 1});
  BOOST_TEST((max(x, 1, keepdims).shape() == Shape{2, 1, 2}));
}

BOOST_AUTO_TEST_CASE(softmax_and_its_gradients) {
  const index_t k = 3;
  const Values chances{0.5, 0.25, 0.25, 0.1, 0.2, 0.7};
  Values scores = chances;
  for (double& score : scores) score = std::log(score) + 3;
  const auto p = floats(Shape{2, 3}, chances);
  const auto x = floats(Shape{2, 3}, scores);
  const auto labels = integers({0, 1});
  CHECK_VALUES(softmax(x, {.axis = 1}), chances, 0, 1e-6);
  CHECK_VALUES(p - one_hot(labels, k), {-0.5, 0.25, 0.25, 0.1, -0.8, 0.7}, 0, 1e-6);
  const index_t ignore = 1;
  CHECK_VALUES(softmax_cross_entropy_grad(x, labels, {.ignore_label = ignore}),
               {-0.5, 0.25, 0.25, 0, 0, 0}, 0, 1e-6);
  const auto z = x.transpose().reshape(Shape{1, 3, 2});
  const auto marks = labels.reshape(Shape{1, 2});
  CHECK_VALUES(transpose(softmax_cross_entropy_grad(z.transpose({0, 2, 1}), marks), {0, 2, 1}),
               {-0.5, 0.1, 0.25, -0.8, 0.25, 0.7}, 0, 1e-6);
  const double alpha = 0.2;
  CHECK_VALUES(softmax_cross_entropy_grad(x, labels, {.label_smoothing = alpha * k / (k - 1)}),
               {-0.3, 0.15, 0.15, 0, -0.6, 0.6}, 0, 1e-6);
}

BOOST_AUTO_TEST_CASE(broadcasts_and_ranges) {
  const auto m = floats(Shape{2, 2}, {1, 2, 3, 4});
  const auto v = m[0];
  const auto one = v.slice(0, 1, 2);
  const auto column = m.reshape(Shape{2, 2, 1});
  const Shape shape{2, 2, 2};
  const index_t n = 3;
  const int axis = 0;
  CHECK_VALUES(broadcast_to(v.reshape(Shape{1, -1, 1}), shape), {1, 1, 2, 2, 1, 1, 2, 2});
  CHECK_VALUES(broadcast_to(v, Shape{n, v.size()}), {1, 2, 1, 2, 1, 2});
  CHECK_VALUES(broadcast_to(one, shape), Values(8, 2));
  CHECK_VALUES(broadcast_to(expand_dims(m, axis + 1), shape), {1, 2, 1, 2, 3, 4, 3, 4});
  CHECK_VALUES(broadcast_to(column, shape), {1, 1, 2, 2, 3, 3, 4, 4});
  const double start = 1;
  const double step = 0.5;
  const index_t repeat = 2;
  CHECK_VALUES(start + arange(n * repeat) / repeat * step, {1, 1, 1.5, 1.5, 2, 2});
}

BOOST_AUTO_TEST_CASE(transposes) {
  const auto x = counting_tensor<xpu>(Shape{2, 2, 3});
  CHECK_VALUES(reshape(x, Shape{3, 4}), counting(12));
  CHECK_VALUES(transpose(x, {2, 0, 1}), {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
  CHECK_VALUES(transpose(x, {0, 2, 1}), {0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11});
  // Element (a, b, c) of (2, 3, 4) goes to (b, c, a).
  const Shape turned{3, 4, 2};
  const index_t n = 24;
  const auto i = integers({1, 4, 12, 17});
  CHECK_VALUES(take(reshape(transpose(reshape(arange(n), turned), {2, 0, 1}), Shape{n}), i),
               {2, 8, 1, 11});
}

BOOST_AUTO_TEST_CASE(slices_joins_and_flips) {
  const index_t k = 1;
  const index_t n = 3;
  const auto m = counting_tensor<xpu>(Shape{2, 3});
  const TensorContainer<xpu, 2> a(Shape{2, 1}), b(Shape{2, 2}), y(m.shape());
  tie(a, b) = std::tuple(slice(m, 1, 0, k), slice(m, 1, k, n));
  CHECK_VALUES(a, {0, 3});
  CHECK_VALUES(b, {1, 2, 4, 5});
  CHECK_VALUES(concat(a, b, 1), counting(6));
  CHECK_VALUES(y = flip(m, 0), {3, 4, 5, 0, 1, 2});
  CHECK_VALUES(flip(m, -1), {2, 1, 0, 5, 4, 3});
  const index_t begin = 0;
  const index_t end = 1;
  m.slice(1, begin, end) = 8;
  m.slice({{0, 1}, {1, 3}}) = 9;
  CHECK_VALUES(m, {8, 9, 9, 8, 4, 5});
}

BOOST_AUTO_TEST_CASE(padding_cropping_and_upsampling) {
  const auto x = counting_tensor<xpu>(Shape{2, 3}, 1);
  const index_t py = 0;
  const index_t px = 1;
  CHECK_VALUES(pad(x, {{py, py}, {px, px}}), {0, 1, 2, 3, 0, 0, 4, 5, 6, 0});
  {
    const index_t y0 = 1;
    const index_t x0 = 1;
    const index_t h = 1;
    const index_t w = 2;
    CHECK_VALUES(slice(x, {{y0, y0 + h}, {x0, x0 + w}}), {5, 6});
  }
  const index_t s = 2;
  const index_t w = 3;
  const TensorContainer<xpu, 2> y(Shape{4, 6});
  y.reshape(Shape{-1, s, w, s}) = x.reshape(Shape{-1, 1, w, 1});
  CHECK_VALUES(y, {1, 1, 2, 2, 3, 3, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 4, 4, 5, 5, 6, 6});
  CHECK_VALUES(sum(y.reshape(Shape{-1, s, w, s}), {1, 3}), {4, 8, 12, 16, 20, 24});
}

BOOST_AUTO_TEST_CASE(pooling_of_pixels) {
  const auto x = floats(Shape{1, 1, 2, 3}, {1, 7, 2, 7, 3, 9});
  const auto dy = floats(Shape{1, 1, 1, 2}, {10, 20});
  const index_t ky = 2;
  const index_t kx = 2;
  const index_t sy = 2;
  const index_t sx = 1;
  CHECK_VALUES(pool(x, {ky, kx}, {.stride = {sy, sx}}), {7, 9});
  CHECK_VALUES(pool(x, {ky, kx}, {.convention = PoolConvention::full}), {7, 9});
  // mshadow would give 10 to the second 7 too.
  CHECK_VALUES(pool_grad(dy, x, {ky, kx}, {.stride = {sy, sx}}), {0, 10, 0, 0, 0, 20});
}

BOOST_AUTO_TEST_CASE(pooling_of_channels) {
  const index_t n = 1;
  const index_t c = 3;
  const index_t size = 3;
  const auto x = floats(Shape{n, c, 1, 2}, {1, 2, 10, 20, 100, 200});
  const auto dy = counting_tensor<xpu>(x.shape(), 1);
  const auto across = PoolOptions{.type = PoolType::sum, .stride = 1, .pad = {size / 2, 0}};
  CHECK_VALUES(pool(x.reshape(Shape{n, 1, c, -1}), {size, 1}, across),
               {11, 22, 111, 222, 110, 220});
  CHECK_VALUES(
      pool_grad(dy.reshape(Shape{n, 1, c, -1}), x.reshape(Shape{n, 1, c, -1}), {size, 1}, across),
      {4, 6, 9, 12, 8, 10});
}

BOOST_AUTO_TEST_CASE(patches_as_columns) {
  const index_t n = 2;
  const index_t c = 1;
  const index_t ky = 1;
  const index_t kx = 2;
  const index_t sy = 1;
  const index_t sx = 2;
  const auto x = counting_tensor<xpu>(Shape{n, c, 1, 5});
  const auto steps = Im2colOptions{.stride = {sy, sx}, .dilation = {1, 2}};
  const auto m =
      eval(reshape(transpose(im2col(x, {ky, kx}, steps), {1, 0, 2}), Shape{c * ky * kx, -1}));
  CHECK_VALUES(m, {0, 2, 5, 7, 2, 4, 7, 9});
  CHECK_VALUES(col2im(transpose(m.reshape(Shape{c * ky * kx, n, -1}), {1, 0, 2}), x.shape(),
                      {ky, kx}, steps),
               {0, 0, 4, 0, 4, 5, 0, 14, 0, 9});
}

BOOST_AUTO_TEST_CASE(rows_by_index) {
  const auto w = floats(Shape{3, 1}, {10, 20, 30});
  const auto dy = floats(Shape{3, 1}, {1, 2, 4});
  const auto i = integers({2, 0, 2});
  CHECK_VALUES(take(w, i), {30, 10, 30});
  CHECK_VALUES(take_grad(dy, i, w.shape()), {2, 0, 5});
  const auto sorted = integers({0, 2, 2});
  const auto order = integers({1, 0, 2});
  take(w, sorted) += take(dy, order);
  CHECK_VALUES(w, {12, 20, 35});
  take(w, i) = dy;
  CHECK_VALUES(w, {2, 20, 4});
  i[0] = 9;
  take(w, i, {.mode = IndexMode::clip}) += dy;
  CHECK_VALUES(w, {4, 20, 9});
}

BOOST_AUTO_TEST_CASE(an_element_of_each_row) {
  const index_t n = 3;
  const auto m = counting_tensor<xpu>(Shape{2, n});
  const auto i = integers({2, 0});
  const auto v = floats(Shape{2}, {10, 20});
  CHECK_VALUES(squeeze(take_along(m, expand_dims(i, 1), {.axis = 1}), 1), {2, 3});
  CHECK_VALUES(one_hot(i, n), {0, 0, 1, 1, 0, 0});
  CHECK_VALUES(m * expand_dims(v, 1), {0, 10, 20, 60, 80, 100});
  CHECK_VALUES(where(one_hot<bool>(i, n), expand_dims(v, 1), m), {0, 1, 10, 20, 4, 5});
  take_along(m, expand_dims(i, 1), {.axis = 1}) = expand_dims(v, 1);
  CHECK_VALUES(m, {0, 1, 10, 20, 4, 5});
}

BOOST_AUTO_TEST_CASE(sorting) {
  const auto keys = floats(Shape{5}, {2, 3, 1, 3, 2});
  const auto v = floats(Shape{5}, {50, 40, 30, 20, 10});
  const TensorContainer<xpu, 1, index_t> order(keys.shape());
  const bool ascend = false;
  order = argsort(keys, {.descending = !ascend});
  tie(keys, v) = std::tuple(take(keys, order), take(v, order));
  CHECK_VALUES(keys, {3, 3, 2, 2, 1});
  CHECK_VALUES(v, {40, 20, 50, 10, 30});
  const auto segments = floats(Shape{5}, {0, 0, 1, 1, 1});
  order = argsort(v);
  v = take(v, take(order, argsort(take(segments, order))));
  CHECK_VALUES(v, {20, 40, 10, 30, 50});
}

BOOST_AUTO_TEST_CASE(complex_and_real_operands) {
  const index_t n = 2;
  const auto c = floats(Shape{1, 2 * n}, {3, 4, 1, -1});
  const auto r = floats(Shape{1, n}, {25, 2});
  const auto pairs = c.reshape(Shape{-1, n, 2});
  CHECK_VALUES(pairs * expand_dims(r, -1), {75, 100, 2, -2});
  CHECK_VALUES(pairs / expand_dims(r, -1), {0.12, 0.16, 0.5, -0.5}, 1e-6);
  CHECK_VALUES(complex_divide(pad(expand_dims(r, -1), {{0, 1}}), pairs), {3, -4, 1, 1}, 1e-6);
  CHECK_VALUES(pairs * (1 - 2 * arange(2)), {3, -4, 1, 1});
  CHECK_VALUES(flip(pairs, -1), {4, 3, -1, 1});
  CHECK_VALUES(pad(expand_dims(r, -1), {{0, 1}}), {25, 0, 2, 0});
  CHECK_VALUES(c.slice(-1, 0, 2 * n, 2), {3, 1});
  CHECK_VALUES(sum(square(pairs), -1), {25, 2});
  CHECK_VALUES(sum(pairs, -1), {7, 0});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(complex_products_and_quotients, Device, Devices) {
  const auto c = tensor_of<Device>(Shape{2, 2}, {1, 2, 3e30, 4e30});
  const auto d = tensor_of<Device>(Shape{2, 2}, {3, 4, 0, 2e30});
  CHECK_VALUES(complex_divide(c, d), {0.44, 0.08, 2, -1.5}, 1e-6);
  CHECK_VALUES(slice(complex_multiply(c, d), 0, 0, 1), {-5, 10});
  CHECK_VALUES(complex_divide(c, tensor_of<Device>(Shape{1, 2}, {0, 0})), Values(4, kNan));
  const auto odd = c.slice(1, 0, 1);
  BOOST_CHECK_EXCEPTION((void)complex_multiply(odd, odd), ShapeError, names_this_line());
  BOOST_CHECK_THROW((void)complex_multiply(c, d.reshape(Shape{1, 4})), ShapeError);

  for_seeds(30, [](Dice& dice) {
    const Shape shape{1 + dice.below(20), 2 + 2 * dice.below(20)};
    const auto a = dice.plain(shape);
    const auto b = dice.plain(Shape{dice.one_in(3) ? 1 : shape[0], shape[1]});
    const auto products = tabulate(shape, [&](auto at) {
      const Shape re{at[0], at[1] & -2};
      const Shape im{at[0], at[1] | 1};
      return at == re ? a[re] * b[re] - a[im] * b[im] : a[re] * b[im] + a[im] * b[re];
    });
    const auto x = dice.strided<Device>(a);
    const auto y = dice.strided<Device>(b);
    const index_t step = 1 + dice.below(3);
    const index_t last = shape[1] - 1;
    CHECK_VALUES(slice(complex_multiply(x.view, y.view), 1, last, -last - 2, -step),
                 tabulate(Shape{shape[0], last / step + 1}, [&](auto at) {
                   return products[{at[0], last - at[1] * step}];
                 }).values);
    x.view = complex_multiply(x.view, y.view);
    BOOST_TEST(difference(x.read(), products.values) == "");
  });
}

/// Within about five standard errors, for the heaviest tail among these.
void check_moments(const Values& sample, double centre, double variance) {
  const auto count = static_cast<double>(sample.size());
  double first = 0;
  double second = 0;
  for (const double value : sample) {
    first += (value - centre) / count;
    second += (value - centre) * (value - centre) / count;
  }
  BOOST_TEST(std::fabs(first) < 5 * std::sqrt(variance / count));
  BOOST_TEST(std::fabs(second / variance - 1) < 5 * std::sqrt(8 / count));
}

BOOST_AUTO_TEST_CASE(random_numbers) {
  const Shape shape{20000};
  std::uint64_t seed = 5;
  Random random(seed);
  BOOST_TEST(random.seed() == 5U);
  seed = 0;
  random = Random(seed);
  // Random123's first known answer.
  BOOST_TEST(values(random_bits(random, shape))[0] == 0x6627e8d5);

  const double low = 2;
  const double high = 8;
  const double mu = 3;
  const double sigma = 2;
  const double k = 4;
  const double scale = 0.5;
  const double rate = 4;
  const double p = 0.25;
  const double alpha = 0.5;
  check_moments(values(uniform(random, shape, low, high)), 5, 3);
  check_moments(values(normal(random, shape, mu, sigma)), 3, 4);
  check_moments(values(gamma(random, shape, k, scale)), 2, 1);
  check_moments(values(exponential(random, shape, rate)), 0.25, 0.0625);
  check_moments(values(poisson(random, shape, mu)), 3, 3);
  check_moments(values(poisson(random, shape, gamma(random, shape, k, (1 - p) / p))), 12, 48);
  check_moments(values(poisson(random, shape, gamma(random, shape, 1 / alpha, mu * alpha))), 3,
                7.5);

  const TensorContainer<xpu, 1> t(Shape{3});
  const auto f = [next = 1.0F]() mutable { return next *= 2; };
  std::generate_n(t.data(), t.size(), f);
  CHECK_VALUES(t, {2, 4, 8});
}

BOOST_AUTO_TEST_SUITE_END()
