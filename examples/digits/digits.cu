// Trains a small classifier of handwritten digits, with a softmax head and with an SVM head.
// Ctrl-C saves a checkpoint, from which the next run goes on.
#include <cstdio>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gnomon/io.hpp>
#include <gnomon/linalg.hpp>

#include "../on_best_device.hpp"
#include "../training.hpp"
#include "data.hpp"

using namespace gnomon;

namespace {

constexpr index_t kHidden = 128;
constexpr index_t kBatch = 32;
constexpr int kEpochs = 30;
constexpr int kStepsOfEpoch = (kTrainingImages + kBatch - 1) / kBatch;
constexpr double kRate = 0.01;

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

    // A checkpoint must have all of a step's updates, or none.
    const NoInterruptScope whole_step;
    ++steps_;
    for (auto* weights : {&w1_, &w2_}) weights->adam_step(rate, steps_);
    for (auto* biases : {&b1_, &b2_}) biases->adam_step(rate, steps_);
  }

  float accuracy(Images images, Labels labels) {
    forward(images);
    return mean(argmax(scores_, 1) == labels).item();
  }

  int steps() const { return steps_; }

  void list_state(const std::string& prefix, std::vector<NamedTensor>& state) {
    w1_.list_state(prefix + "w1", state);
    b1_.list_state(prefix + "b1", state);
    w2_.list_state(prefix + "w2", state);
    b2_.list_state(prefix + "b2", state);
    state.emplace_back(prefix + "steps", steps_);
  }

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

struct Options {
  std::string_view device;
  /// Above 0, each head prints the loss of each step and stops there.
  int step_limit = 0;
  std::string checkpoint = "digits-checkpoint.safetensors";
  std::string output;
};

/// The training of one head.
template <class xpu>
class Training {
 public:
  explicit Training(Head head) : network_(head, random_) {}

  void list_state(const std::string& prefix, std::vector<NamedTensor>& state) {
    network_.list_state(prefix, state);
    state.emplace_back(prefix + "losses", losses_);
  }

  int steps() const { return network_.steps(); }

  /// Goes on from the network's step. Earlier epochs only repeat their shuffles.
  void run(const Digits<xpu>& digits, int step_limit) {
    std::vector<std::int32_t> shuffled(kTrainingImages);
    std::iota(shuffled.begin(), shuffled.end(), 0);
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      shuffle_alike_everywhere(shuffled.data(), kTrainingImages, random_);
      if (steps() >= (epoch + 1) * kStepsOfEpoch) continue;
      copy(order_, Tensor<cpu, 1, std::int32_t>(shuffled.data(), Shape{kTrainingImages}));
      while (steps() < (epoch + 1) * kStepsOfEpoch) {
        if (step_limit > 0 && steps() >= step_limit) return;
        const auto losses = step(digits, kRate * (kEpochs - epoch) / kEpochs);
        if (step_limit > 0) std::printf("step %d loss %.6f\n", steps(), mean(losses).item());
      }
      if (step_limit == 0 && (epoch == 0 || (epoch + 1) % 5 == 0)) {
        std::printf("epoch %2d/%d  loss %.4f\n", epoch + 1, kEpochs, mean(losses_).item());
      }
    }
    const float accuracy = network_.accuracy(digits.images.slice(0, kTrainingImages, kImages),
                                             digits.labels.slice(0, kTrainingImages, kImages));
    std::printf("test accuracy: %.1f%%\n", 100 * accuracy);
  }

 private:
  /// Returns the batch's losses.
  Tensor<xpu, 1> step(const Digits<xpu>& digits, double rate) {
    const index_t begin = steps() % kStepsOfEpoch * kBatch;
    const index_t end = std::min(begin + kBatch, kTrainingImages);
    batch_images_.resize({end - begin, kPixels});
    batch_labels_.resize({end - begin});
    batch_images_ = take(digits.images, order_.slice(0, begin, end));
    batch_labels_ = take(digits.labels, order_.slice(0, begin, end));
    network_.train(batch_images_, batch_labels_, losses_.slice(0, begin, end), rate);
    return losses_.slice(0, begin, end);
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): runs should repeat
  Network<xpu> network_;
  TensorContainer<xpu, 1, std::int32_t> order_, batch_labels_;
  TensorContainer<xpu, 2> batch_images_;
  TensorContainer<xpu, 1> losses_{Shape{kTrainingImages}, 0};
};

/// Returns the program's exit status.
template <class xpu>
int train_both(const Options& options) {
  const char* const device = name_of(xpu{});
  const Digits<xpu> digits;
  Training<xpu> with_softmax(Head::softmax);
  Training<xpu> with_svm(Head::svm);
  std::vector<NamedTensor> state;
  with_softmax.list_state("softmax.", state);
  with_svm.list_state("svm.", state);
  const auto steps = [&] { return with_softmax.steps() + with_svm.steps(); };
  const char* const checkpoint = options.checkpoint.c_str();
  if (std::error_code unreadable; std::filesystem::exists(checkpoint, unreadable)) {
    load_checkpoint(checkpoint, state);
    std::printf("resuming after %d steps from %s\n", steps(), checkpoint);
  }

  const int first_step = steps();
  const InterruptScope interrupts;
  try {
    std::printf("softmax head on the %s\n", device);
    with_softmax.run(digits, options.step_limit);
    std::printf("SVM head on the %s\n", device);
    with_svm.run(digits, options.step_limit);
  } catch (const Interrupted& interrupted) {
    save_checkpoint(checkpoint, state);
    std::printf("saved after %d steps to %s; run again to resume\n", steps(), checkpoint);
    return 128 + interrupted.signal();
  }
  // A checkpoint that this run did not take to the end may be someone's model.
  const bool has_finished = first_step < steps() && steps() == 2 * kEpochs * kStepsOfEpoch;
  if (!options.output.empty()) save_checkpoint(options.output, state);
  std::error_code missing;
  if (has_finished && !std::filesystem::equivalent(checkpoint, options.output, missing)) {
    std::remove(checkpoint);
  }
  return 0;
}

int usage(std::FILE* out, int status) {
  std::fputs("usage: digits [--device cpu|gpu] [--steps N] [--checkpoint FILE] [--output FILE]\n",
             out);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; i += 2) {
    const std::string_view option = argv[i];
    const std::string_view value = i + 1 < argc ? argv[i + 1] : "";
    if (option == "--help") return usage(stdout, 0);
    if (option == "--device" && (value == "cpu" || value == "gpu")) {
      options.device = value;
    } else if (option == "--checkpoint" && !value.empty()) {
      options.checkpoint = value;
    } else if (option == "--output" && !value.empty()) {
      options.output = value;
    } else if (option != "--steps" || !read_count(value, options.step_limit)) {
      return usage(stderr, 2);
    }
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return on_device(options.device,
                   [&]<class xpu>(xpu /*device*/) { return train_both<xpu>(options); });
}
