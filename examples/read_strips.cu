// Learns to read strips of handwritten digits with CTC: it is told the digits, but not where they
// are.
#include <algorithm>
#include <cstdio>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gnomon/linalg.hpp>

#include "digits/data.hpp"
#include "on_best_device.hpp"
#include "training.hpp"

using namespace gnomon;

namespace {

constexpr index_t kRecord = kPixels + 1;
constexpr index_t kBatch = 32;
constexpr index_t kMostDigits = 5;
constexpr index_t kColumns = 56;
/// A frame is a window of columns. The next begins `kHop` further on.
constexpr index_t kWindow = 10;
constexpr index_t kHop = 2;
constexpr index_t kFrames = (kColumns - kWindow) / kHop + 1;
constexpr index_t kHidden = 128;
constexpr index_t kBlank = kClasses;

/// Strips of 2 to 5 of the images [first, end), with uneven gaps.
struct Strips {
  /// Column by column, so that a window's pixels are adjacent.
  TensorContainer<cpu, 3> pixels{Shape{kBatch, kColumns, kSide}, 0};
  TensorContainer<cpu, 2> labels{Shape{kBatch, kMostDigits}, 0};
  TensorContainer<cpu, 1> frames{Shape{kBatch}}, counts{Shape{kBatch}};
  std::vector<std::string> texts;

  Strips(index_t first, index_t end, std::mt19937& random) : texts(kBatch) {
    const auto below = [&](index_t limit) { return static_cast<index_t>(random()) % limit; };
    for (index_t strip = 0; strip < kBatch; ++strip) {
      const index_t count = 2 + below(kMostDigits - 1);
      index_t left = 2;
      for (index_t place = 0; place < count; ++place, left += kSide) {
        const std::uint8_t* const image = kDigits + (first + below(end - first)) * kRecord;
        left += below(3);
        for (index_t i = 0; i < kPixels; ++i) {
          pixels(strip, left + i % kSide, i / kSide) = static_cast<float>(image[i]) / 16;
        }
        labels(strip, place) = image[kRecord - 1];
        texts[strip] += static_cast<char>('0' + image[kRecord - 1]);
      }
      const index_t windows = (left + 3 - kWindow) / kHop + 1;
      frames(strip) = static_cast<float>(windows);
      counts(strip) = static_cast<float>(count);
    }
  }
};

/// Two layers that score the ten digits and the blank in each frame.
template <class xpu>
class Reader {
 public:
  explicit Reader(std::mt19937& random)
      : w1_(drawn_weights<xpu, 2>({kWindow * kSide, kHidden}, kWindow * kSide, random)),
        b1_(drawn_weights<xpu, 1>({kHidden}, kWindow * kSide, random)),
        w2_(drawn_weights<xpu, 2>({kHidden, kBlank + 1}, kHidden, random)),
        b2_(drawn_weights<xpu, 1>({kBlank + 1}, kHidden, random)) {}

  /// Returns the sum of the strips' losses.
  Variable<xpu, 0> train(const Strips& strips, double rate) {
    copy(labels_, strips.labels);
    copy(frames_, strips.frames);
    copy(counts_, strips.counts);
    Tape tape;
    Variable loss =
        sum(ctc_loss(scores_of(strips), labels_, frames_, counts_, {.blank = CtcBlank::last}));
    tape.backward(loss, parameters_);
    adam_.set_rate(rate);
    adam_.step();
    return loss;
  }

  /// Takes each frame's best class, merges repeats and drops blanks.
  std::vector<std::string> read(const Strips& strips) {
    const auto scores = to_cpu(scores_of(strips).value());
    std::vector<std::string> texts(kBatch);
    for (index_t strip = 0; strip < kBatch; ++strip) {
      index_t previous = kBlank;
      for (index_t frame = 0; frame < static_cast<index_t>(strips.frames(strip)); ++frame) {
        const float* const row = &scores(frame, strip, 0);
        const index_t best = std::max_element(row, row + kBlank + 1) - row;
        if (best != kBlank && best != previous) texts[strip] += static_cast<char>('0' + best);
        previous = best;
      }
    }
    return texts;
  }

 private:
  /// For each frame, strip and class.
  Variable<xpu, 3> scores_of(const Strips& strips) {
    copy(pixels_, strips.pixels);
    const Tensor<xpu, 3> windows(pixels_.data(), Shape{kFrames, kBatch, kWindow * kSide},
                                 Shape{kHop * kSide, kColumns * kSide, 1});
    const auto hidden = relu(dot(reshape(windows, Shape{kFrames * kBatch, -1}), w1_) + b1_);
    return reshape(dot(hidden, w2_) + b2_, Shape{kFrames, kBatch, -1});
  }

  Variable<xpu, 2> w1_;
  Variable<xpu, 1> b1_;
  Variable<xpu, 2> w2_;
  Variable<xpu, 1> b2_;
  Parameters<xpu> parameters_{{"w1", w1_}, {"b1", b1_}, {"w2", w2_}, {"b2", b2_}};
  Adam<xpu> adam_{parameters_};
  TensorContainer<xpu, 3> pixels_;
  TensorContainer<xpu, 2> labels_;
  TensorContainer<xpu, 1> frames_, counts_;
};

template <class xpu>
void learn_to_read(xpu /*device*/, int steps) {
  constexpr double kRate = 0.01;
  constexpr int kTestBatches = 16;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs should repeat
  Reader<xpu> reader(random);
  for (int step = 0; step < steps; ++step) {
    const double remaining = static_cast<double>(steps - step) / steps;
    const auto loss = reader.train(Strips(0, kTrainingImages, random), kRate * remaining);
    if (step == 0 || (step + 1) % std::max(steps / 8, 1) == 0) {
      std::printf("step %d loss %.4f\n", step + 1, loss.item() / kBatch);
    }
  }
  int right = 0;
  for (int batch = 0; batch < kTestBatches; ++batch) {
    const Strips strips(kTrainingImages, kImages, random);
    const std::vector<std::string> texts = reader.read(strips);
    for (index_t i = 0; i < kBatch; ++i) {
      right += texts[i] == strips.texts[i] ? 1 : 0;
      if (batch > 0 || i >= 5) continue;
      std::printf("%-5s read as %s\n", strips.texts[i].c_str(), texts[i].c_str());
    }
  }
  std::printf("test accuracy: %.1f%% of whole strips\n", 100.0 * right / (kTestBatches * kBatch));
}

}  // namespace

int main(int argc, char** argv) {
  std::string_view device;
  int steps = 2000;
  for (int i = 1; i < argc; i += 2) {
    const std::string_view option = argv[i];
    const std::string_view value = i + 1 < argc ? argv[i + 1] : "";
    if (option == "--device" && (value == "cpu" || value == "gpu")) {
      device = value;
    } else if (option != "--steps" || !read_count(value, steps)) {
      const bool asked = option == "--help";
      std::fputs("usage: read_strips [--device cpu|gpu] [--steps N]\n", asked ? stdout : stderr);
      return asked ? 0 : 2;
    }
  }
  return on_device(device, [&](auto chosen) {
    learn_to_read(chosen, steps);
    return 0;
  });
}
