// A network with two convolutions, on the embedded digits or on Fashion-MNIST.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <gnomon/linalg.hpp>
#include <gnomon/random.hpp>

#include "../digits/data.hpp"
#include "../on_best_device.hpp"
#include "../training.hpp"
#include "idx.hpp"

using namespace gnomon;

namespace {

constexpr index_t kFirstFilters = 16;
constexpr index_t kSecondFilters = 32;
constexpr index_t kBatch = 32;
constexpr double kRate = 0.01;
constexpr double kKept = 0.7;

/// A 3 by 3 convolution that keeps an image's size, a ReLU, and 2 by 2 max pooling.
template <class xpu>
class Block {
 public:
  Block(index_t channels, index_t filters, std::mt19937& random)
      : weights({filters, 9 * channels}, 9 * channels, random),
        bias({filters, 1}, 9 * channels, random) {}

  void forward(Tensor<xpu, 4> x) {
    const index_t filters = weights.value.size(0);
    const index_t pixels = x.size(2) * x.size(3);
    columns_.resize({x.size(0), 9 * x.size(1), pixels});
    active_.resize({x.size(0), filters, x.size(2), x.size(3)});
    output.resize({x.size(0), filters, x.size(2) / 2, x.size(3) / 2});
    columns_ = im2col(pad(x, {{1, 1}, {1, 1}}), {3, 3});
    flat(active_) = relu(dot(weights.value, columns_) + bias.value);
    output = pool(active_, {2, 2});
  }

  /// Takes the gradient of the output, and finds those of the parameters.
  void backward(Tensor<xpu, 4> dy) {
    slopes_.resize(active_.shape());
    slopes_ = pool_grad(where(output > 0, dy, 0), active_, {2, 2});
    weights.gradient = sum(dot(flat(slopes_), columns_.transpose({0, 2, 1})), 0);
    bias.gradient.transpose()[0] = sum(flat(slopes_), {0, 2});
  }

  /// After `backward`.
  void write_input_gradient(Tensor<xpu, 4> dx) {
    columns_ = dot(weights.value.transpose(), flat(slopes_));
    dx = col2im(columns_, dx.shape(), {3, 3}, {.pad = 1});
  }

  Parameter<xpu, 2> weights, bias;
  TensorContainer<xpu, 4> output;

 private:
  static Tensor<xpu, 3> flat(Tensor<xpu, 4> images) {
    return images.reshape(Shape{images.size(0), images.size(1), -1});
  }

  TensorContainer<xpu, 3> columns_;
  TensorContainer<xpu, 4> active_, slopes_;
};

template <class xpu>
class Network {
 public:
  using Labels = Tensor<xpu, 1, std::int32_t>;

  Network(index_t features, std::mt19937& random)
      : first_(1, kFirstFilters, random),
        second_(kFirstFilters, kSecondFilters, random),
        weights_({features, kClasses}, features, random),
        bias_({1, kClasses}, features, random) {}

  /// Learns from one batch, and writes the loss of each image.
  void train(Tensor<xpu, 4> images, Labels labels, Tensor<xpu, 1> losses, double rate) {
    const Tensor<xpu, 2> features = features_of(images);
    // The mask is never stored: an expression draws the same values each time that it is read.
    const auto kept = bernoulli(dropout_, features.shape(), kKept);
    dropped_.resize(features.shape());
    dropped_ = where(kept, features / kKept, 0);
    score(dropped_);
    losses = softmax_cross_entropy(scores_, labels);

    scores_ = softmax_cross_entropy_grad(scores_, labels) / labels.size();
    weights_.gradient = dot(dropped_.transpose(), scores_);
    bias_.gradient[0] = sum(scores_, 0);
    dropped_ = where(kept, dot(scores_, weights_.value.transpose()) / kKept, 0);
    second_.backward(dropped_.reshape(second_.output.shape()));
    between_.resize(first_.output.shape());
    second_.write_input_gradient(between_);
    first_.backward(between_);

    ++steps_;
    for (auto* parameter :
         {&first_.weights, &first_.bias, &second_.weights, &second_.bias, &weights_, &bias_}) {
      parameter->adam_step(rate, steps_);
    }
  }

  index_t count_right(Tensor<xpu, 4> images, Labels labels) {
    score(features_of(images));
    return sum(argmax(scores_, 1) == labels).item();
  }

  int steps() const { return steps_; }

 private:
  Tensor<xpu, 2> features_of(Tensor<xpu, 4> images) {
    first_.forward(images);
    second_.forward(first_.output);
    return second_.output.reshape(Shape{images.size(0), -1});
  }

  void score(Tensor<xpu, 2> features) {
    scores_.resize({features.size(0), kClasses});
    scores_ = dot(features, weights_.value) + bias_.value;
  }

  Block<xpu> first_, second_;
  Parameter<xpu, 2> weights_, bias_;
  Random dropout_{1};
  TensorContainer<xpu, 2> dropped_, scores_;
  TensorContainer<xpu, 4> between_;
  int steps_ = 0;
};

template <class xpu>
struct Examples {
  TensorContainer<xpu, 4> images;
  TensorContainer<xpu, 1, std::int32_t> labels;

  Examples(const Digits<xpu>& digits, index_t begin, index_t end) {
    copy(images, digits.images.slice(0, begin, end).reshape(Shape{-1, 1, kSide, kSide}));
    copy(labels, digits.labels.slice(0, begin, end));
  }

  explicit Examples(const std::string& prefix) {
    const auto pixels = read_idx<3>(prefix + "-images-idx3-ubyte.gz");
    const auto classes = read_idx<1>(prefix + "-labels-idx1-ubyte.gz");
    const Shape shape{classes.size(), 1, pixels.size(1), pixels.size(2)};
    copy(images, eval(pixels.reshape(shape) / 255.0));
    copy(labels, TensorContainer<cpu, 1, std::int32_t>(classes + 0));
  }

  index_t size() const { return labels.size(); }
};

struct Options {
  std::string_view device;
  std::string folder;
  int epochs = 0;
  /// Above 0, it prints the loss of each step and stops there.
  int step_limit = 0;
};

template <class xpu>
void train_and_test(const Examples<xpu>& training, const Examples<xpu>& test, int epochs,
                    int step_limit) {
  const auto began = std::chrono::steady_clock::now();
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): runs should repeat
  const Shape<4> all = training.images.shape();
  Network<xpu> network(kSecondFilters * (all[2] / 4) * (all[3] / 4), random);
  const index_t batches = training.size() / kBatch;
  const TensorContainer<cpu, 1, std::int32_t> shuffled(Shape{training.size()});
  std::iota(shuffled.data(), shuffled.data() + shuffled.size(), 0);
  const TensorContainer<xpu, 1, std::int32_t> order(shuffled.shape()), labels(Shape{kBatch});
  const TensorContainer<xpu, 4> images(Shape{kBatch, 1, all[2], all[3]});
  const TensorContainer<xpu, 2> losses(Shape{batches, kBatch});
  const auto average = [](Tensor<xpu, 1> values) { return mean(values).item(); };

  for (int epoch = 0; epoch < epochs; ++epoch) {
    shuffle_alike_everywhere(shuffled.data(), shuffled.size(), random);
    copy(order, shuffled);
    for (index_t batch = 0; batch < batches; ++batch) {
      const auto picks = order.slice(0, batch * kBatch, (batch + 1) * kBatch);
      images = take(training.images, picks);
      labels = take(training.labels, picks);
      const double left = 1 - network.steps() / static_cast<double>(epochs * batches);
      network.train(images, labels, losses[batch], kRate * left);
      if (step_limit == 0) continue;
      std::printf("step %d loss %.6f\n", network.steps(), average(losses[batch]));
      if (network.steps() == step_limit) return;
    }
    if (epochs <= 10 || (epoch + 1) % 5 == 0) {
      std::printf("epoch %2d/%d  loss %.4f\n", epoch + 1, epochs,
                  average(losses.reshape(Shape{-1})));
    }
  }

  index_t right = 0;
  for (index_t begin = 0; begin < test.size(); begin += kBatch) {
    const index_t end = std::min(begin + kBatch, test.size());
    right +=
        network.count_right(test.images.slice(0, begin, end), test.labels.slice(0, begin, end));
  }
  std::printf("test accuracy: %.1f%% after %.1f s on the %s\n",
              100.0 * static_cast<double>(right) / static_cast<double>(test.size()),
              std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(),
              name_of(xpu{}));
}

template <class xpu>
void run(const Options& options) {
  if (options.folder.empty()) {
    const Digits<xpu> digits;
    train_and_test<xpu>({digits, 0, kTrainingImages}, {digits, kTrainingImages, kImages},
                        options.epochs > 0 ? options.epochs : 30, options.step_limit);
  } else {
    train_and_test(Examples<xpu>(options.folder + "/train"),
                   Examples<xpu>(options.folder + "/t10k"), options.epochs > 0 ? options.epochs : 3,
                   options.step_limit);
  }
}

int usage(std::FILE* out, int status) {
  std::fputs("usage: convnet [--device cpu|gpu] [--epochs N] [--steps N] [FOLDER]\n", out);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string_view option = argv[i];
    if (option == "--help") return usage(stdout, 0);
    if (!option.starts_with("--") && options.folder.empty()) {
      options.folder = option;
      continue;
    }
    const std::string_view value = ++i < argc ? argv[i] : "";
    if (option == "--device" && (value == "cpu" || value == "gpu")) {
      options.device = value;
    } else if ((option != "--epochs" && option != "--steps") ||
               !read_count(value, option == "--epochs" ? options.epochs : options.step_limit)) {
      return usage(stderr, 2);
    }
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return on_device(options.device, [&]<class xpu>(xpu /*device*/) {
    run<xpu>(options);
    return 0;
  });
}
