// Instantiates each kind of operator, for the compilers' warnings. It is never run.
#include <tuple>

#include <gnomon/array.hpp>
#include <gnomon/autograd.hpp>
#include <gnomon/einsum.hpp>
#include <gnomon/gnomon.hpp>
#include <gnomon/graph.hpp>
#include <gnomon/io.hpp>
#include <gnomon/layers.hpp>
#include <gnomon/linalg.hpp>
#include <gnomon/random.hpp>
#include <gnomon/testing.hpp>

using namespace gnomon;

struct count_bins {
  GNOMON_XINLINE static void Map(index_t i, float* sums, const std::int32_t* bins,
                                 IndexCheck check) {
    if (check(bins[i], 4, i)) atomic_add(sums + bins[i], 1.0F);
  }
};

template <class xpu, class T>
struct EveryOperator {
  TensorContainer<xpu, 1, T> row;
  TensorContainer<xpu, 2, T> x, y;
  TensorContainer<xpu, 3, T> frames;
  TensorContainer<xpu, 4, T> images;
  TensorContainer<xpu, 1, std::int32_t> labels;
  TensorContainer<xpu, 2, index_t> positions;
  TensorContainer<xpu, 4, index_t> places;

  void maps() {
    y = exp(x) + log(x) * log1p(x) - expm1(x) / sqrt(x) + tanh(x) + erf(x) + sin(x) * cos(x);
    y += where(x > 0 && isfinite(x), pow(x, row), round(x) % floor(x)) + gelu(x) + sigmoid(x);
    y = concat(flip(x, 0), reshape(x.transpose(), x.shape())) + one_hot<T>(labels, 3);
    positions = cast<index_t>(x) / labels + cast<std::int8_t>(x) % 3 + arange(4);
  }

  void reductions() {
    row = sum(x, 0) + logsumexp(x, 0) + max(x, 0);
    labels = argmax(x, 1);
    tie(y, x) = std::tuple(x - mean(x, 1, keepdims), x * rsqrt(var(x, 1, keepdims)));
  }

  void losses() {
    y = softmax(x);
    y = softmax_cross_entropy_grad(x, labels) + svm_output_grad(x, labels);
    y = sequence_last(sequence_mask(frames, labels), labels);
    tie(row, frames) = ctc_loss_with_grad(frames, positions, labels, labels);
  }

  void windows() {
    y = pad(x, {{1, 1}}, {.mode = PadMode::reflect});
    y = pad_grad(x, {{1, 1}});
    images = pool(images, {2, 2});
    images = pool_grad(images, images, {2, 2});
    images = col2im(im2col(images, {2, 2}), images.shape(), {2, 2});
  }

  void regions() {
    images = roi_pool(images, x, {.height = 2, .width = 2});
    images = roi_pool_grad(images, places, x, images.shape(), {.height = 2, .width = 2});
    images = roi_align(images, x, {.height = 2, .width = 2});
    images = roi_align_grad(images, x, images.shape(), {.height = 2, .width = 2});
  }

  void orders() {
    y = take(x, labels);
    take(y, labels) += x;
    y = cumsum(x, 1);
    positions = argsort(x);
  }

  void libraries(Random& random) {
    y = dot(x, x);
    if constexpr (sizeof(T) > 2) y = trsm(potri(potrf(x)), x);
    y = normal<T>(random, x.shape()) * bernoulli(random, x.shape(), 0.5);
    y = poisson<T>(random, x.shape(), gamma<T>(random, x.shape(), 2));
    save_npy("x.npy", x);
    x = load_npy<xpu, 2, T>("x.npy");
    save_checkpoint("x.safetensors", {{"x", x}});
    load_checkpoint("x.safetensors", {{"x", x}});
  }

  void layers(Random& random) {
    y = dropout(random, silu(layer_norm(x, row, row)) + rope(rms_norm(x, row)));
    images = batch_norm(conv(images, images), row, row, row, row);
    frames = attention(frames, frames, frames, x > 0);
    tie(y, positions) = topk(x, 2);
    labels = categorical(random, x);
  }

  void arrays() {
    y = atan2(tan(x), asin(x)) + hypot(sinh(x), log2(x)) + remainder(x, nextafter(x, 1));
    y = tril(roll(x, 1, 0)) + tile(x.at({1}, 0), {2, 2}) + cumulative_prod(x) + eye(3);
    y = einsum<"ij,kj,k->ik">(x, x, row) + stack(row, row) + tensor<xpu>({{1, 2.5}});
    positions = searchsorted(row, x) + unique_all(x).inverse_indices + histogram(x).counts;
    labels ^=
        cast<std::int32_t>(cast<std::uint64_t>(labels) / 3U + (cast<std::int16_t>(labels) >> 2));
  }

  void gradients(const Parameters<xpu>& parameters) {
    const Variable<xpu, 2, T> w = x;
    const Variable<xpu, 1, T> gain = row;
    const Variable<xpu, 4, T> planes = images;
    const auto same = custom_gradient([](auto v) { return +v; }, [](auto dy, auto) { return dy; });
    Tape tape;
    Variable h = gelu(dot(w, w.transpose()) + gain) * rsqrt(var(w, 1, keepdims));
    h += where(h > 0, take(w, labels), same(h));
    tape.backward(mean(softmax_cross_entropy(h, labels)) + max(pool(planes, {2, 2})), w,
                  parameters);
    clip_grad_norm(parameters, 1);
    Sgd<xpu>(parameters).step();
    Adam<xpu>(parameters).step();
    tie(y, row) = vjp([](auto a, auto b) { return tanh(a * b); }, x, x, row);
  }

  void runtime(const TensorContainer<xpu, 1>& sums) {
    const InterruptScope interrupts;
    const Profiler profiler;
    const Stream<xpu> stream;
    const StreamScope scope(stream);
    Graph<xpu> graph([&] {
      Kernel<count_bins, xpu>::Launch(stream, 4, sums.data(), labels.data(),
                                      stream.index_check("count_bins"));
    });
    graph.replay();
    copy_async(x, TensorContainer<cpu, 2, T>(x.shape(), pinned<xpu>)).wait();
    set_memory_limit<xpu>(memory_stats<xpu>().peak);
    const auto same = [](const auto& v) { return v * 1; };
    check_gradient(same, [&](const auto&, const auto& dy) { return same(dy); }, row, row);
  }
};

#if defined(__CUDACC__)
template struct EveryOperator<gpu, float>;
#else
template struct EveryOperator<cpu, float>;
template struct EveryOperator<cpu, double>;
template struct EveryOperator<cpu, float16>;
#endif
