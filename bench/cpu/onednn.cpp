// oneDNN. Primitives and their arguments are made once, outside the timed call.
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "job.hpp"

namespace bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Layout = memory::desc;

const dnnl::engine& engine() {
  static const dnnl::engine cpu = [] {
#if defined(__AVX2__) && !defined(__AVX512F__)
    dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);  // It would otherwise outgrow the others' flags.
#endif
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return cpu;
}

Layout strided(const memory::dims& shape, const memory::dims& strides) {
  return {shape, memory::data_type::f32, strides};
}

Layout dense(const memory::dims& shape) { return strided(shape, {}); }

memory over(const Layout& layout, const float* data) {
  return {layout, engine(), const_cast<float*>(data)};
}

Run executing(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& arguments) {
  return [primitive, arguments, stream = dnnl::stream(engine())]() mutable {
    primitive.execute(stream, arguments);
    stream.wait();
  };
}

Run axpy(const Job& job) {
  const Layout flat = dense({job.size()});
  return executing(dnnl::sum({flat, {kAlpha, 1}, {flat, flat}, engine()}),
                   {{DNNL_ARG_MULTIPLE_SRC, over(flat, job.x)},
                    {DNNL_ARG_MULTIPLE_SRC + 1, over(flat, job.z)},
                    {DNNL_ARG_DST, over(flat, job.y)}});
}

Run add_row(const Job& job, const float* row, const dnnl::primitive_attr& attributes) {
  const Layout matrix = dense({job.rows, job.columns});
  const Layout one_row = dense({1, job.columns});
  const dnnl::binary::desc add(algorithm::binary_add, matrix, one_row, matrix);
  return executing(dnnl::binary({add, attributes, engine()}),
                   {{DNNL_ARG_SRC_0, over(matrix, job.x)},
                    {DNNL_ARG_SRC_1, over(one_row, row)},
                    {DNNL_ARG_DST, over(matrix, job.y)}});
}

Run bias_gelu(const Job& job) {
  dnnl::post_ops gelu;
  gelu.append_eltwise(1, algorithm::eltwise_gelu_erf, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(gelu);
  return add_row(job, job.z, attributes);
}

Run sum(const Job& job, const memory::dims& from, const memory::dims& to) {
  const dnnl::reduction::desc total(algorithm::reduction_sum, dense(from), dense(to), 0, 0);
  return executing(dnnl::reduction({total, engine()}), {{DNNL_ARG_SRC, over(dense(from), job.x)},
                                                        {DNNL_ARG_DST, over(dense(to), job.y)}});
}

dnnl::softmax_forward::primitive_desc softmax_of(const Layout& layout) {
  return {{dnnl::prop_kind::forward_training, layout, 1}, engine()};
}

Run softmax(const Layout& layout, const float* x, float* y) {
  return executing(dnnl::softmax_forward(softmax_of(layout)),
                   {{DNNL_ARG_SRC, over(layout, x)}, {DNNL_ARG_DST, over(layout, y)}});
}

Run softmax_grad(const Job& job, const Layout& layout) {
  const dnnl::softmax_backward::desc backward(layout, layout, 1);
  return executing(dnnl::softmax_backward({backward, engine(), softmax_of(layout)}),
                   {{DNNL_ARG_DST, over(layout, job.x)},
                    {DNNL_ARG_DIFF_DST, over(layout, job.z)},
                    {DNNL_ARG_DIFF_SRC, over(layout, job.y)}});
}

Run masked_softmax(const Job& job) {
  dnnl::primitive_attr attributes;
  attributes.set_scales(DNNL_ARG_SRC_0, 0, {kScale});
  return [mask = add_row(job, job.mask, attributes),
          normalise = softmax(dense({job.rows, job.columns}), job.y, job.y)] {
    mask();
    normalise();
  };
}

Run layer_norm(const Job& job) {
  using Flags = dnnl::normalization_flags;
  const Layout matrix = dense({job.rows, job.columns});
  const Layout row = dense({job.columns});
  const dnnl::layer_normalization_forward::desc norm(dnnl::prop_kind::forward_inference, matrix,
                                                     kEpsilon, Flags::use_scale | Flags::use_shift);
  return executing(dnnl::layer_normalization_forward({norm, engine()}),
                   {{DNNL_ARG_SRC, over(matrix, job.x)},
                    {DNNL_ARG_SCALE, over(row, job.z)},
                    {DNNL_ARG_SHIFT, over(row, job.bias)},
                    {DNNL_ARG_DST, over(matrix, job.y)}});
}

Run pool(const Job& job, algorithm type) {
  const auto [kernel, stride, pad] = job.window;
  const Layout from = dense({1, job.planes, job.rows, job.columns});
  const Layout to =
      dense({1, job.planes, job.window.count(job.rows), job.window.count(job.columns)});
  const dnnl::pooling_forward::desc pooling(dnnl::prop_kind::forward_inference, type, from, to,
                                            {stride, stride}, {kernel, kernel}, {pad, pad},
                                            {pad, pad});
  return executing(dnnl::pooling_forward({pooling, engine()}),
                   {{DNNL_ARG_SRC, over(from, job.x)}, {DNNL_ARG_DST, over(to, job.y)}});
}

Run reorder(const memory& from, const memory& to) {
  return executing(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

/// The unpadded part of padded planes.
memory interior(const Job& job, const float* data) {
  const Index width = job.padded_columns();
  return over(strided({job.planes, job.rows, job.columns}, {job.padded_rows() * width, width, 1}),
              data + kPad * width + kPad);
}

}  // namespace

Run with_onednn(const Job& job) {
  const Layout matrix = dense({job.rows, job.columns});
  const Layout stack = dense({job.planes, job.rows, job.columns});
  switch (job.kind) {
    case Kind::axpy:
      return axpy(job);
    case Kind::bias_gelu:
      return bias_gelu(job);
    case Kind::sum_all:
      return sum(job, {job.rows, job.columns}, {1, 1});
    case Kind::row_sums:
      return sum(job, {job.rows, job.columns}, {job.rows, 1});
    case Kind::column_sums:
      return sum(job, {job.rows, job.columns}, {1, job.columns});
    case Kind::channel_sums:
      return sum(job, {job.images, job.planes, job.rows, job.columns}, {1, job.planes, 1, 1});
    case Kind::softmax:
      return softmax(matrix, job.x, job.y);
    case Kind::softmax_grad:
      return softmax_grad(job, matrix);
    case Kind::middle_softmax:
      return softmax(stack, job.x, job.y);
    case Kind::middle_softmax_grad:
      return softmax_grad(job, stack);
    case Kind::masked_softmax:
      return masked_softmax(job);
    case Kind::layer_norm:
      return layer_norm(job);
    case Kind::pad_grad:
      if (job.border != Border::constant) return {};
      return reorder(interior(job, job.x), over(stack, job.y));
    case Kind::transpose:
      return reorder(over(matrix, job.x),
                     over(strided({job.rows, job.columns}, {1, job.rows}), job.y));
    case Kind::max_pool:
      return pool(job, algorithm::pooling_max);
    case Kind::average_pool:
      return pool(job, algorithm::pooling_avg_include_padding);
    default:
      return {};
  }
}

}  // namespace bench
