// Trains the digits model on several ranks. Each takes its share of every batch, and the summed
// gradients keep their weights equal. SIGUSR1 saves one checkpoint, from which the next run goes
// on.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gnomon/distributed.hpp>
#include <gnomon/graph.hpp>
#include <gnomon/io.hpp>

#include "../digits/network.hpp"
#include "../on_best_device.hpp"

using namespace gnomon;

namespace {

/// Of all ranks together.
constexpr index_t kBatch = 32;
constexpr int kEpochs = 30;
constexpr int kStepsOfEpoch = (kTrainingImages + kBatch - 1) / kBatch;
constexpr double kRate = 0.01;

struct Options {
  std::string_view device;
  /// Above 0, it prints the loss of each step and stops there.
  int step_limit = 0;
  std::string checkpoint = "data_parallel-checkpoint.safetensors";
};

template <class xpu>
class Training {
 public:
  explicit Training(Communicator& world) : world_(world) {
    std::vector<std::int32_t> order(kTrainingImages);
    std::iota(order.begin(), order.end(), 0);
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      shuffle_alike_everywhere(order.data(), kTrainingImages, random_);
      std::copy(order.begin(), order.end(), orders_[epoch].data());
    }
  }

  int steps() const { return steps_; }

  /// Fetches this rank's share of the images at these positions, and gives the formula of its part
  /// of their mean loss.
  auto share_of_loss(Tensor<cpu, 1, std::int32_t> positions) const {
    const auto own = positions.slice(0, positions.size() * world_.rank() / world_.size(),
                                     positions.size() * (world_.rank() + 1) / world_.size());
    const auto images = images_.slice(0, 0, own.size());
    const auto labels = labels_.slice(0, 0, own.size());
    copy(images, take(digits_.images, own));
    copy(labels, take(digits_.labels, own));
    return sum(softmax_cross_entropy(network_.scores(images), labels)) / positions.size();
  }

  /// An interrupt comes from a collective, and the last of these precedes the update.
  void step() {
    const int epoch = steps_ / kStepsOfEpoch;
    const index_t begin = steps_ % kStepsOfEpoch * kBatch;
    const index_t count = std::min(kBatch, kTrainingImages - begin);
    const auto share = share_of_loss(orders_[epoch].slice(0, begin, begin + count));
    // A step this small is mostly overhead, so it is a graph for each size of batch.
    const auto find_gradients = [&] {
      Tape tape;
      const Variable loss = share;
      loss_ = detach(loss);
      tape.backward(loss, network_.parameters);
    };
    graphs_.try_emplace(count, find_gradients).first->second.replay();
    world_.all_reduce(network_.parameters);
    adam_.set_rate(kRate * (kEpochs - epoch) / kEpochs);
    update_.replay();
    ++steps_;
  }

  /// The mean over the last batch, of all ranks.
  double batch_loss() {
    world_.all_reduce(loss_);
    return loss_.item();
  }

  double training_loss() {
    loss_ = detach(share_of_loss(orders_[0]));
    return batch_loss();
  }

  void save(const std::string& path) {
    if (world_.rank() == 0) save_checkpoint(path, adam_.state());
  }

  /// Only rank 0 needs to see the file.
  void resume_from(const std::string& path) {
    if (std::error_code unreadable;
        world_.rank() == 0 && std::filesystem::exists(path, unreadable)) {
      load_checkpoint(path, adam_.state());
      std::printf("resuming after %d steps from %s\n", adam_.steps(), path.c_str());
    }
    world_.broadcast(adam_.state());
    steps_ = adam_.steps();
  }

 private:
  Communicator& world_;
  Digits<cpu> digits_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): ranks must draw alike
  Network<xpu> network_{random_};
  Adam<xpu> adam_{network_.parameters};
  /// The shuffle of each epoch.
  TensorContainer<cpu, 2, std::int32_t> orders_{Shape{kEpochs, kTrainingImages}};
  TensorContainer<xpu, 1, std::int32_t> labels_{Shape{kTrainingImages}};
  TensorContainer<xpu, 2> images_{Shape{kTrainingImages, kPixels}};
  TensorContainer<xpu, 0> loss_{Shape<0>{}};
  std::map<index_t, Graph<xpu>> graphs_;
  Graph<xpu> update_{[&] { adam_.step(); }};
  std::int32_t steps_ = 0;
};

/// Returns the rank's exit status.
template <class xpu>
int train(Communicator& world, const Options& options) {
  const bool prints = world.rank() == 0;
  const char* const checkpoint = options.checkpoint.c_str();
  if (prints) {
    std::printf("%d %s on the %s%s\n", world.size(), world.size() == 1 ? "rank" : "ranks",
                name_of(xpu{}), world.uses_nccl() ? ", with NCCL" : "");
  }
  Training<xpu> training(world);
  training.resume_from(checkpoint);

  constexpr int kAllSteps = kEpochs * kStepsOfEpoch;
  const bool is_limited = options.step_limit > 0;
  const int last_step = is_limited ? std::min(options.step_limit, kAllSteps) : kAllSteps;
  const int first_step = training.steps();
  const SharedInterruptScope interrupts(world);
  try {
    while (training.steps() < last_step) {
      training.step();
      const int steps = training.steps();
      if (is_limited) {
        const double loss = training.batch_loss();
        if (prints) std::printf("step %d loss %.6f\n", steps, loss);
      } else if (steps % (5 * kStepsOfEpoch) == 0) {
        const double loss = training.training_loss();
        if (prints) std::printf("epoch %2d/%d  loss %.4f\n", steps / kStepsOfEpoch, kEpochs, loss);
      }
    }
    const double loss = training.training_loss();
    if (prints) std::printf("final loss: %.7g\n", loss);
  } catch (const Interrupted& interrupted) {
    training.save(checkpoint);
    if (prints) {
      std::printf("saved after %d steps to %s; run again to resume\n", training.steps(),
                  checkpoint);
    }
    return 128 + interrupted.signal();
  }
  if (world.rank() == 0 && first_step < kAllSteps && last_step == kAllSteps)
    std::remove(checkpoint);
  return 0;
}

int usage(std::FILE* out, int status) {
  std::fputs(
      "usage: [mpirun -n N] data_parallel [--device cpu|gpu] [--steps N] [--checkpoint FILE]\n",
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
    } else if (option != "--steps" || !read_count(value, options.step_limit)) {
      return usage(stderr, 2);
    }
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return on_device(options.device, [&]<class xpu>(xpu /*device*/) {
    return run_distributed<xpu>([&](Communicator& world) { return train<xpu>(world, options); });
  });
}
