// The forward and backward passes that `time_passes.py` times beside PyTorch's, behind a C
// interface.
#include <gnomon/autograd.hpp>

using namespace gnomon;

namespace {

enum Job { bias_gelu, layer_norm, cross_entropy };

/// Contiguous `float` matrices and rows, and a label for each row of a matrix.
struct Operands {
  index_t rows;
  index_t columns;
  float* x;
  float* gain;
  float* bias;
  float* dy;
  std::int64_t* labels;
  float* dx;
  float* dgain;
  float* dbias;
};

constexpr auto kBiasGelu = [](const auto& x, const auto& bias) { return gelu(x + bias); };

constexpr auto kLayerNorm = [](const auto& x, const auto& gain, const auto& bias) {
  return (x - mean(x, -1, keepdims)) * rsqrt(var(x, -1, keepdims) + 1e-5) * gain + bias;
};

class Passes {
 public:
  explicit Passes(const Operands& given)
      : x_(Tensor<cpu, 2>(given.x, {given.rows, given.columns})),
        gain_(Tensor<cpu, 1>(given.gain, {given.columns})),
        bias_(Tensor<cpu, 1>(given.bias, {given.columns})),
        dy_(Tensor<cpu, 2>(given.dy, x_.shape())),
        labels_(given.labels, {given.rows}),
        dx_(given.dx, x_.shape()),
        dgain_(given.dgain, gain_.shape()),
        dbias_(given.dbias, bias_.shape()) {}

  /// The loss is the mean cross-entropy, or the sum of the result times `dy`.
  void with_tape(Job job) {
    Tape tape;
    if (job == bias_gelu) {
      tape.backward(sum(kBiasGelu(x_, bias_) * dy_), x_, bias_);
    } else if (job == layer_norm) {
      tape.backward(sum(kLayerNorm(x_, gain_, bias_) * dy_), x_, gain_, bias_);
    } else {
      tape.backward(mean(softmax_cross_entropy(x_, labels_)), x_);
    }
  }

  void with_vjp(Job job) {
    const auto x = x_.value();
    const auto gain = gain_.value();
    const auto bias = bias_.value();
    if (job == bias_gelu) {
      y_ = kBiasGelu(x, bias);
      tie(dx_, dbias_) = vjp(kBiasGelu, dy_.value(), x, bias);
    } else if (job == layer_norm) {
      y_ = kLayerNorm(x, gain, bias);
      tie(dx_, dgain_, dbias_) = vjp(kLayerNorm, dy_.value(), x, gain, bias);
    } else {
      const auto losses = [&](const auto& scores) {
        return softmax_cross_entropy(scores, labels_);
      };
      losses_ = losses(x);
      tie(dx_) = vjp(losses, dy_.value().transpose()[0], x);
    }
  }

  void copy_gradients() const {
    dx_ = +x_.grad();
    dgain_ = +gain_.grad();
    dbias_ = +bias_.grad();
  }

 private:
  Variable<cpu, 2> x_;
  Variable<cpu, 1> gain_, bias_;
  /// As a variable it is saved without a copy, as PyTorch saves it.
  Variable<cpu, 2> dy_;
  Parameters<cpu> parameters_{{"x", x_}, {"gain", gain_}, {"bias", bias_}};
  Tensor<cpu, 1, std::int64_t> labels_;
  Tensor<cpu, 2> dx_;
  Tensor<cpu, 1> dgain_, dbias_;
  TensorContainer<cpu, 2> y_;
  TensorContainer<cpu, 1> losses_;
};

std::unique_ptr<Passes> passes;

}  // namespace

extern "C" {

void set_operands(const Operands* operands) { passes = std::make_unique<Passes>(*operands); }
void run_with_tape(int job) { passes->with_tape(static_cast<Job>(job)); }
void run_with_vjp(int job) { passes->with_vjp(static_cast<Job>(job)); }
void copy_gradients_of_tape() { passes->copy_gradients(); }
}
