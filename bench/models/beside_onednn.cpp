// conv beside oneDNN on ResNet-18's layers and a depthwise one, at a batch of 1.
#include <chrono>
#include <cstdio>
#include <dnnl.hpp>
#include <functional>
#include <vector>

#include <gnomon/layers.hpp>

using namespace gnomon;

namespace {

struct Layer {
  index_t channels;
  index_t filters;
  index_t kernel;
  index_t stride;
  index_t side;
  index_t groups = 1;
};

/// The median milliseconds of each. They take turns, so that all meet the same noise.
std::vector<double> median_times(const std::vector<std::function<void()>>& runs) {
  constexpr std::size_t kRounds = 25;
  std::vector<std::vector<double>> times(runs.size());
  for (std::size_t turn = 0; turn < kRounds * runs.size(); ++turn) {
    const auto start = std::chrono::steady_clock::now();
    runs[turn % runs.size()]();
    const std::chrono::duration<double, std::milli> taken =
        std::chrono::steady_clock::now() - start;
    times[turn % runs.size()].push_back(taken.count());
  }
  std::vector<double> medians;
  for (std::vector<double>& own : times) {
    std::sort(own.begin(), own.end());
    medians.push_back(own[kRounds / 2]);
  }
  return medians;
}

/// oneDNN's time over ours: from and to NCHW, and within the layouts that it chooses.
std::pair<double, double> race(const Layer& layer) {
  using Tag = dnnl::memory::format_tag;
  using Description = dnnl::memory::desc;
  constexpr auto kFloat = dnnl::memory::data_type::f32;
  Random random(1);
  const index_t pad = layer.kernel / 2;
  const TensorContainer<cpu, 4> x =
      normal(random, Shape{1, layer.channels, layer.side, layer.side});
  const TensorContainer<cpu, 4> w = normal(
      random, Shape{layer.filters, layer.channels / layer.groups, layer.kernel, layer.kernel});
  const auto formula = conv(x, w, {.stride = layer.stride, .pad = pad, .groups = layer.groups});
  const TensorContainer<cpu, 4> ours(formula.shape());
  const TensorContainer<cpu, 4> theirs(formula.shape());

  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const dnnl::memory::dims of_x{1, layer.channels, layer.side, layer.side};
  const dnnl::memory::dims of_w{layer.groups, layer.filters / layer.groups, w.size(1), layer.kernel,
                                layer.kernel};
  const dnnl::memory::dims of_y{1, layer.filters, ours.size(2), ours.size(3)};
  const dnnl::convolution_forward::primitive_desc plan({dnnl::prop_kind::forward_inference,
                                                        dnnl::algorithm::convolution_direct,
                                                        Description(of_x, kFloat, Tag::any),
                                                        Description(of_w, kFloat, Tag::any),
                                                        Description(of_y, kFloat, Tag::any),
                                                        {layer.stride, layer.stride},
                                                        {pad, pad},
                                                        {pad, pad}},
                                                       engine);
  dnnl::memory given[] = {{{of_x, kFloat, Tag::nchw}, engine, x.data()},
                          {{of_w, kFloat, Tag::goihw}, engine, w.data()},
                          {{of_y, kFloat, Tag::nchw}, engine, theirs.data()}};
  dnnl::memory chosen[] = {
      {plan.src_desc(), engine}, {plan.weights_desc(), engine}, {plan.dst_desc(), engine}};
  const dnnl::reorder reorders[] = {
      {given[0], chosen[0]}, {given[1], chosen[1]}, {chosen[2], given[2]}};
  const dnnl::convolution_forward convolution(plan);
  const auto within = [&] {
    convolution.execute(
        stream,
        {{DNNL_ARG_SRC, chosen[0]}, {DNNL_ARG_WEIGHTS, chosen[1]}, {DNNL_ARG_DST, chosen[2]}});
    stream.wait();
  };
  const auto whole = [&] {
    reorders[0].execute(stream, given[0], chosen[0]);
    reorders[1].execute(stream, given[1], chosen[1]);
    within();
    reorders[2].execute(stream, chosen[2], given[2]);
    stream.wait();
  };
  const std::vector<double> times = median_times({[&] { ours = formula; }, whole, within});
  if (!(max(abs(ours - theirs)).item() <= 1e-5 * max(abs(theirs)).item()))
    throw std::runtime_error("the results differ");
  return {times[1] / times[0], times[2] / times[0]};
}

}  // namespace

int main() try {
  const Layer layers[] = {{3, 64, 7, 2, 224},   {64, 64, 3, 1, 56},   {64, 128, 3, 2, 56},
                          {64, 128, 1, 2, 56},  {128, 128, 3, 1, 28}, {128, 256, 3, 2, 28},
                          {128, 256, 1, 2, 28}, {256, 256, 3, 1, 14}, {256, 512, 3, 2, 14},
                          {256, 512, 1, 2, 14}, {512, 512, 3, 1, 7},  {144, 144, 3, 1, 56, 144}};
  std::puts(
      "| Channels, filters, kernel, stride, side | oneDNN / gnomon, in NCHW | In its own layouts "
      "|\n|---|---:|---:|");
  for (const Layer& layer : layers) {
    const auto [whole, within] = race(layer);
    std::printf(
        "| %s%s | %.2f | %.2f |\n",
        to_string(Shape{layer.channels, layer.filters, layer.kernel, layer.stride, layer.side})
            .c_str(),
        layer.groups > 1 ? ", depthwise" : "", whole, within);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
