// Trains a small classifier of handwritten digits, with a softmax head and with an SVM head.
// Ctrl-C saves a checkpoint, from which the next run goes on.
#include <cstdio>
#include <filesystem>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gnomon/graph.hpp>
#include <gnomon/io.hpp>

#include "../on_best_device.hpp"
#include "network.hpp"

using namespace gnomon;

namespace {

constexpr index_t kBatch = 32;
constexpr int kEpochs = 30;
constexpr int kStepsOfEpoch = (kTrainingImages + kBatch - 1) / kBatch;
constexpr double kRate = 0.01;

enum class Head { softmax, svm };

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
  explicit Training(Head head) : head_(head) {}

  void list_state(const std::string& prefix, std::vector<NamedTensor>& state) {
    for (const NamedTensor& entry : adam_.state(prefix)) state.push_back(entry);
    state.emplace_back(prefix + "losses", losses_);
  }

  /// After its state has been loaded.
  void resume() { steps_ = adam_.steps(); }
  int steps() const { return steps_; }

  /// Goes on from the network's step. Earlier epochs only repeat their shuffles.
  void run(const Digits<xpu>& digits, int step_limit) {
    std::vector<std::int32_t> shuffled(kTrainingImages);
    std::iota(shuffled.begin(), shuffled.end(), 0);
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      shuffle_alike_everywhere(shuffled.data(), kTrainingImages, random_);
      if (steps_ >= (epoch + 1) * kStepsOfEpoch) continue;
      copy(order_, Tensor<cpu, 1, std::int32_t>(shuffled.data(), Shape{kTrainingImages}));
      adam_.set_rate(kRate * (kEpochs - epoch) / kEpochs);
      while (steps_ < (epoch + 1) * kStepsOfEpoch) {
        if (step_limit > 0 && steps_ >= step_limit) return;
        const auto losses = step(digits);
        if (step_limit > 0) std::printf("step %d loss %.6f\n", steps_, mean(losses).item());
      }
      if (step_limit == 0 && (epoch == 0 || (epoch + 1) % 5 == 0)) {
        std::printf("epoch %2d/%d  loss %.4f\n", epoch + 1, kEpochs, mean(losses_).item());
      }
    }
    const auto scores = network_.scores(digits.images.slice(0, kTrainingImages, kImages));
    const auto is_right = argmax(scores, 1) == digits.labels.slice(0, kTrainingImages, kImages);
    std::printf("test accuracy: %.1f%%\n", 100 * mean(is_right).item());
  }

 private:
  /// Learns from the images at some positions, and writes the loss of each.
  void learn(const Digits<xpu>& digits, Tensor<xpu, 1, std::int32_t> picks, Tensor<xpu, 1> losses) {
    const auto scores = network_.scores(take(digits.images, picks));
    const auto labels = take(digits.labels, picks);
    Tape tape;
    const auto each = head_ == Head::softmax ? Variable(softmax_cross_entropy(scores, labels))
                                             : Variable(svm_loss(scores, labels));
    losses = detach(each);
    tape.backward(mean(each), network_.parameters);
    adam_.step();
  }

  /// Returns the batch's losses. A step this small is mostly overhead, so it is a graph for each
  /// size of batch. A graph always reads and writes the same tensors.
  Tensor<xpu, 1> step(const Digits<xpu>& digits) {
    const index_t begin = steps_ % kStepsOfEpoch * kBatch;
    const index_t count = std::min(kBatch, kTrainingImages - begin);
    const auto picks = batch_picks_.slice(0, 0, count);
    const auto losses = batch_losses_.slice(0, 0, count);
    copy(picks, order_.slice(0, begin, begin + count));
    // A checkpoint must have the losses of every step that it counts.
    const NoInterruptScope whole_step;
    graphs_.try_emplace(count, [&] { learn(digits, picks, losses); }).first->second.replay();
    copy(losses_.slice(0, begin, begin + count), losses);
    ++steps_;
    return losses;
  }

  Head head_;
  int steps_ = 0;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): runs should repeat
  Network<xpu> network_{random_};
  Adam<xpu> adam_{network_.parameters};
  TensorContainer<xpu, 1, std::int32_t> order_;
  TensorContainer<xpu, 1> losses_{Shape{kTrainingImages}, 0};
  TensorContainer<xpu, 1, std::int32_t> batch_picks_{Shape{kBatch}};
  TensorContainer<xpu, 1> batch_losses_{Shape{kBatch}};
  std::map<index_t, Graph<xpu>> graphs_;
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
    with_softmax.resume();
    with_svm.resume();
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
