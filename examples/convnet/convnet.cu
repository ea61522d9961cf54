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
struct Block {
  Block(index_t channels, index_t filters, std::mt19937& random)
      : weights(drawn_weights<xpu, 2>({filters, 9 * channels}, 9 * channels, random)),
        bias(drawn_weights<xpu, 2>({filters, 1}, 9 * channels, random)) {}

  Variable<xpu, 4> operator()(const Expression auto& x) const {
    const Variable active = relu(dot(weights, im2col(x, {3, 3}, {.pad = 1})) + bias);
    return pool(reshape(active, Shape{x.size(0), -1, x.size(2), x.size(3)}), {2, 2});
  }

  Variable<xpu, 2> weights, bias;
};

template <class xpu>
class Network {
 public:
  using Labels = Tensor<xpu, 1, std::int32_t>;

  Network(index_t features, std::mt19937& random)
      : first_(1, kFirstFilters, random),
        second_(kFirstFilters, kSecondFilters, random),
        weights_(drawn_weights<xpu, 2>({features, kClasses}, features, random)),
        bias_(drawn_weights<xpu, 1>({kClasses}, features, random)) {}

  /// Learns from one batch, and writes the loss of each image.
  void train(Tensor<xpu, 4> images, Labels labels, Tensor<xpu, 1> losses, double rate) {
    Tape tape;
    const auto features = features_of(images);
    // The mask is never stored: an expression draws the same values each time that it is read.
    const auto dropped = where(bernoulli(dropout_, features.shape(), kKept), features / kKept, 0);
    const Variable each = softmax_cross_entropy(dot(dropped, weights_) + bias_, labels);
    losses = detach(each);
    tape.backward(mean(each), parameters_);
    adam_.set_rate(rate);
    adam_.step();
  }

  index_t count_right(Tensor<xpu, 4> images, Labels labels) const {
    return sum(argmax(dot(features_of(images), weights_) + bias_, 1) == labels).item();
  }

 private:
  auto features_of(Tensor<xpu, 4> images) const {
    return reshape(second_(first_(images)), Shape{images.size(0), -1});
  }

  Block<xpu> first_, second_;
  Variable<xpu, 2> weights_;
  Variable<xpu, 1> bias_;
  Parameters<xpu> parameters_{{"w1", first_.weights}, {"b1", first_.bias}, {"w2", second_.weights},
                              {"b2", second_.bias},   {"w3", weights_},    {"b3", bias_}};
  Adam<xpu> adam_{parameters_};
  Random dropout_{1};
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

  for (int epoch = 0, steps = 0; epoch < epochs; ++epoch) {
    shuffle_alike_everywhere(shuffled.data(), shuffled.size(), random);
    copy(order, shuffled);
    for (index_t batch = 0; batch < batches; ++batch) {
      const auto picks = order.slice(0, batch * kBatch, (batch + 1) * kBatch);
      images = take(training.images, picks);
      labels = take(training.labels, picks);
      const double left = 1 - steps++ / static_cast<double>(epochs * batches);
      network.train(images, labels, losses[batch], kRate * left);
      if (step_limit == 0) continue;
      std::printf("step %d loss %.6f\n", steps, average(losses[batch]));
      if (steps == step_limit) return;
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
