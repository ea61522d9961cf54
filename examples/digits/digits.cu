// Trains a small classifier of handwritten digits, with a softmax head and with an SVM head.
#include <charconv>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include <gnomon/linalg.hpp>

using namespace gnomon;

namespace {

constexpr index_t kPixels = 64;
constexpr index_t kHidden = 128;
constexpr index_t kClasses = 10;
constexpr index_t kImages = 1797;
constexpr index_t kTrainingImages = 1297;
constexpr index_t kBatch = 32;
constexpr int kEpochs = 30;
constexpr double kRate = 0.01;

constexpr std::uint8_t kDigits[kImages * (kPixels + 1)] = {
#include "digits_data.inc"
};

/// Weights, their gradient, and Adam's two running means.
template <class xpu, int N>
struct Parameter {
  TensorContainer<xpu, N> value, gradient, first, second;

  Parameter(Shape<N> shape, index_t fan_in, std::mt19937& random)
      : gradient(shape), first(shape, 0), second(shape, 0) {
    const TensorContainer<cpu, N> drawn(shape);
    for (index_t i = 0; i < drawn.size(); ++i) {
      const double unit = static_cast<double>(random()) / 0x1p31 - 1;
      drawn.data()[i] = static_cast<float>(unit / std::sqrt(fan_in));
    }
    copy(value, drawn);
  }

  /// One kernel for all three updates.
  void adam_step(double rate, int step) {
    const auto m = 0.9 * first + 0.1 * gradient;
    const auto v = 0.999 * second + 0.001 * square(gradient);
    const double unbiased_rate =
        rate * std::sqrt(1 - std::pow(0.999, step)) / (1 - std::pow(0.9, step));
    tie(first, second, value) = std::tuple(m, v, value - unbiased_rate * m / (sqrt(v) + 1e-8));
  }
};

enum class Head { softmax, svm };

template <class xpu>
class Network {
 public:
  using Images = Tensor<xpu, 2>;
  using Labels = Tensor<xpu, 1, std::int32_t>;

  Network(Head head, std::mt19937& random)
      : head_(head),
        w1_({kPixels, kHidden}, kPixels, random),
        b1_({kHidden}, kPixels, random),
        w2_({kHidden, kClasses}, kHidden, random),
        b2_({kClasses}, kHidden, random) {}

  /// Learns from one batch, and writes the loss of each image.
  void train(Images images, Labels labels, Tensor<xpu, 1> losses, double rate) {
    forward(images);
    const index_t count = labels.size();
    d_scores_.resize(scores_.shape());
    if (head_ == Head::softmax) {
      losses = softmax_cross_entropy(scores_, labels);
      d_scores_ = softmax_cross_entropy_grad(scores_, labels) / count;
    } else {
      losses = svm_loss(scores_, labels);
      d_scores_ = svm_output_grad(scores_, labels) / count;
    }
    w2_.gradient = dot(hidden_.transpose(), d_scores_);
    b2_.gradient = sum(d_scores_, 0);
    d_hidden_.resize(hidden_.shape());
    d_hidden_ = where(hidden_ > 0, dot(d_scores_, w2_.value.transpose()), 0);
    w1_.gradient = dot(images.transpose(), d_hidden_);
    b1_.gradient = sum(d_hidden_, 0);

    ++steps_;
    for (auto* weights : {&w1_, &w2_}) weights->adam_step(rate, steps_);
    for (auto* biases : {&b1_, &b2_}) biases->adam_step(rate, steps_);
  }

  float accuracy(Images images, Labels labels) {
    forward(images);
    return mean(argmax(scores_, 1) == labels).item();
  }

  int steps() const { return steps_; }

 private:
  void forward(Images images) {
    hidden_.resize({images.size(0), kHidden});
    scores_.resize({images.size(0), kClasses});
    hidden_ = relu(dot(images, w1_.value) + b1_.value);
    scores_ = dot(hidden_, w2_.value) + b2_.value;
  }

  Head head_;
  Parameter<xpu, 2> w1_;
  Parameter<xpu, 1> b1_;
  Parameter<xpu, 2> w2_;
  Parameter<xpu, 1> b2_;
  TensorContainer<xpu, 2> hidden_, scores_, d_hidden_, d_scores_;
  int steps_ = 0;
};

/// With a `step_limit` above 0, prints the loss of each step and stops there.
template <class xpu>
void train_head(Head head, int step_limit) {
  TensorContainer<xpu, 2, std::uint8_t> table;
  copy(table, Tensor<cpu, 2, const std::uint8_t>(kDigits, Shape{kImages, kPixels + 1}));
  const TensorContainer<xpu, 2> images = table.slice(1, 0, kPixels) / 16.0;
  const TensorContainer<xpu, 1, std::int32_t> labels = table.transpose()[kPixels];

  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs should repeat
  Network<xpu> network(head, random);
  std::vector<std::int32_t> shuffled(kTrainingImages);
  std::iota(shuffled.begin(), shuffled.end(), 0);
  TensorContainer<xpu, 1, std::int32_t> order, batch_labels;
  TensorContainer<xpu, 2> batch_images;
  const TensorContainer<xpu, 1> losses(Shape{kTrainingImages});

  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    // By hand, because std::shuffle differs between standard libraries.
    for (std::size_t i = shuffled.size(); i > 1; --i) {
      std::swap(shuffled[i - 1], shuffled[random() % i]);
    }
    copy(order, Tensor<cpu, 1, std::int32_t>(shuffled.data(), Shape{kTrainingImages}));
    for (index_t begin = 0; begin < kTrainingImages; begin += kBatch) {
      const index_t end = std::min(begin + kBatch, kTrainingImages);
      batch_images.resize({end - begin, kPixels});
      batch_labels.resize({end - begin});
      batch_images = take(images, order.slice(0, begin, end));
      batch_labels = take(labels, order.slice(0, begin, end));
      network.train(batch_images, batch_labels, losses.slice(0, begin, end),
                    kRate * (kEpochs - epoch) / kEpochs);
      if (step_limit == 0) continue;
      std::printf("step %d loss %.6f\n", network.steps(), mean(losses.slice(0, begin, end)).item());
      if (network.steps() == step_limit) return;
    }
    if (epoch == 0 || (epoch + 1) % 5 == 0) {
      std::printf("epoch %2d/%d  loss %.4f\n", epoch + 1, kEpochs, mean(losses).item());
      std::fflush(stdout);
    }
  }
  const float accuracy = network.accuracy(images.slice(0, kTrainingImages, kImages),
                                          labels.slice(0, kTrainingImages, kImages));
  std::printf("test accuracy: %.1f%%\n", 100 * accuracy);
}

template <class xpu>
void train_both(const char* device, int step_limit) {
  std::printf("softmax head on the %s\n", device);
  train_head<xpu>(Head::softmax, step_limit);
  std::printf("SVM head on the %s\n", device);
  train_head<xpu>(Head::svm, step_limit);
}

bool has_gpu() {
#if defined(__CUDACC__)
  int devices = 0;
  return cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0;
#else
  return false;
#endif
}

int usage(std::FILE* out, int status) {
  std::fputs("usage: digits [--device cpu|gpu] [--steps N]\n", out);
  return status;
}

}  // namespace

int main(int argc, char** argv) try {
  std::string_view device;
  int step_limit = 0;
  for (int i = 1; i < argc; i += 2) {
    const std::string_view option = argv[i];
    const std::string_view value = i + 1 < argc ? argv[i + 1] : "";
    if (option == "--help") return usage(stdout, 0);
    if (option == "--device" && (value == "cpu" || value == "gpu")) {
      device = value;
    } else if (option != "--steps" ||
               std::from_chars(value.begin(), value.end(), step_limit).ptr != value.end() ||
               step_limit <= 0) {
      return usage(stderr, 2);
    }
  }
  if (device == "cpu" || (device.empty() && !has_gpu())) {
    train_both<cpu>("cpu", step_limit);
    return 0;
  }
#if defined(__CUDACC__)
  train_both<gpu>("gpu", step_limit);
  return 0;
#else
  std::fputs("digits: this program was built without nvcc, so it has only --device cpu\n", stderr);
  return 1;
#endif
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
