#pragma once

#include <cmath>
#include <string>
#include <tuple>
#include <vector>

#include <gnomon/autograd/parameters.hpp>
#include <gnomon/expr/tie.hpp>
#include <gnomon/runtime/interrupt_scope.hpp>

namespace gnomon {

struct SgdOptions {
  double rate = 1e-3;
  double momentum = 0;
  /// Decoupled: each step first multiplies the parameters by `1 - rate * weight_decay`.
  double weight_decay = 0;
};

struct AdamOptions {
  double rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// Decoupled, as in AdamW.
  double weight_decay = 0;
};

namespace detail {

inline void check_setting(const char* name, double value, bool is_fraction, const Call& call) {
  if (is_finite(value) && value >= 0 && (!is_fraction || value < 1)) return;
  call.fail(name, " is ", value, ", but must be ",
            is_fraction ? "in [0, 1)" : "finite and at least 0");
}

template <class xpu>
StreamRef first_stream_of(const Parameters<xpu>& parameters) {
  const auto& list = ParametersAccess::list_of(parameters);
  return list.empty() ? default_stream<xpu> : list[0].value.storage->stream.ref;
}

/// A few numbers on the device, in both types that gradients have. A `double` in a kernel of
/// `float`s would halve its packs.
template <class xpu>
class Factors {
 public:
  Factors(index_t count, StreamRef stream, const Call& call)
      : count_(count), storage_(new_storage<xpu>(12 * count, stream, call)) {}

  template <class T = double>
  Tensor<xpu, 0, T> at(index_t index) const {
    return {first<T>() + index, Shape<0>{}, storage_->stream.ref};
  }

  /// After those in `double` have changed.
  void round(const Call& call) const {
    const StreamRef stream = storage_->stream.ref;
    Evaluator<xpu>::store(Tensor<xpu, 1>(first<float>(), Shape{count_}, stream),
                          as_expr(Tensor<xpu, 1, double>(first<double>(), Shape{count_}, stream)),
                          call);
  }

  const std::shared_ptr<Storage>& storage() const { return storage_; }

 private:
  template <class T>
  T* first() const {
    return pointer_at<T>(storage_->address() + (std::is_same_v<T, float> ? 8 * count_ : 0));
  }

  index_t count_;
  std::shared_ptr<Storage> storage_;
};

/// What the optimisers share. The rate and the count are on the device, so that a Graph's replays
/// follow them.
template <class xpu>
class Optimiser {
 public:
  Optimiser(const Optimiser&) = delete;
  Optimiser& operator=(const Optimiser&) = delete;

  void set_rate(double rate, SourceLocation caller = SourceLocation::current()) {
    check_setting("the rate", rate, false, {"set_rate", caller});
    assign(rate_, kWriteTo, rate, caller);
  }

  /// The steps taken. It waits for the device.
  int steps(SourceLocation caller = SourceLocation::current()) const { return steps_.item(caller); }

  /// The parameters and all that the next step depends on but the options, for `save_checkpoint`
  /// and `load_checkpoint`. The entries borrow them.
  std::vector<NamedTensor> state(const std::string& prefix = "") const {
    std::vector<NamedTensor> entries = parameters_.state(prefix);
    for_each([&](const auto& parameter, const auto& /*value*/, const auto& /*gradient*/,
                 const auto& moment) {
      for (std::size_t k = 0; k < moment_names_.size(); ++k) {
        entries.push_back(
            parameter.in_checkpoint(prefix + parameter.name + moment_names_[k], moment(k)));
      }
    });
    entries.emplace_back(prefix + "steps", erased(steps_));
    return entries;
  }

 protected:
  /// A step works out some `factors` first. Each parameter has a running mean for each name.
  Optimiser(const Parameters<xpu>& parameters, double rate, index_t factors,
            std::vector<const char*> moment_names, const Call& call)
      : parameters_(parameters),
        moment_names_(std::move(moment_names)),
        rate_(Shape<0>{}, rate, first_stream_of(parameters), call.caller),
        steps_(Shape<0>{}, 0, first_stream_of(parameters), call.caller),
        factors_(factors, first_stream_of(parameters), call) {
    check_setting("the rate", rate, false, call);
    for (const auto& parameter : ParametersAccess::list_of(parameters_)) {
      const Gradient& gradient = *parameter.value.gradient;
      for (std::size_t k = 0; k < moment_names_.size(); ++k) {
        moments_.push_back(new_storage<xpu>(gradient.size * gradient.element_bytes(),
                                            gradient.stream.ref, call, Runtime<xpu>::allocate));
        gradient.kernels.fill(gradient.flat(moments_.back()->memory.get()), gradient.size, 0, call);
      }
    }
  }

  Optimiser(Optimiser&&) noexcept = default;
  Optimiser& operator=(Optimiser&&) noexcept = default;
  ~Optimiser() = default;

  /// Calls `body(parameter, value, gradient, moment)`, where `moment(k)` is a running mean.
  template <class Body>
  void for_each(const Body& body) const {
    const auto* moments = moments_.data();
    for (const auto& parameter : ParametersAccess::list_of(parameters_)) {
      parameter.visit([&]<class G>(const auto& value, const Tensor<xpu, 1, G>& gradient) {
        body(parameter, value, gradient,
             [&](std::size_t k) { return view_of<xpu, G>(*moments[k], gradient.shape()); });
      });
      moments += moment_names_.size();
    }
  }

  Parameters<xpu> parameters_;
  std::vector<const char*> moment_names_;
  std::vector<std::shared_ptr<Storage>> moments_;
  TensorContainer<xpu, 0, double> rate_;
  TensorContainer<xpu, 0, std::int32_t> steps_;
  Factors<xpu> factors_;
};

}  // namespace detail

/// `v = momentum * v + gradient`, and then `value -= rate * v`.
template <class xpu>
class Sgd : public detail::Optimiser<xpu> {
 public:
  explicit Sgd(const Parameters<xpu>& parameters, SgdOptions options = {},
               SourceLocation caller = SourceLocation::current())
      : Sgd::Optimiser(parameters, options.rate, 2,
                       std::vector<const char*>(options.momentum != 0 ? 1 : 0, ".velocity"),
                       {"Sgd", caller}),
        options_(options) {
    detail::check_setting("momentum", options.momentum, true, {"Sgd", caller});
    detail::check_setting("weight_decay", options.weight_decay, false, {"Sgd", caller});
  }

  /// Moves all the parameters, or none. It allocates nothing.
  void step(SourceLocation caller = SourceLocation::current()) {
    const NoInterruptScope whole(caller);
    const auto& factors = this->factors_;
    gnomon::tie(this->steps_, factors.at(0), factors.at(1)) = {
        std::tuple(this->steps_ + 1, +this->rate_, 1 - this->rate_ * options_.weight_decay),
        caller};
    factors.round({"step", caller});
    this->for_each([&]<class G>(const auto& /*parameter*/, const auto& value,
                                const Tensor<xpu, 1, G>& gradient, const auto& moment) {
      const auto rate = factors.template at<G>(0);
      const auto decayed = value * factors.template at<G>(1);
      if (options_.momentum == 0) return assign(value, kWriteTo, decayed - rate * gradient, caller);
      const auto velocity = options_.momentum * moment(0) + gradient;
      gnomon::tie(moment(0), value) = {std::tuple(velocity, decayed - rate * velocity), caller};
    });
  }

 private:
  SgdOptions options_;
};

/// Adam, with PyTorch's arithmetic; with `weight_decay`, AdamW.
template <class xpu>
class Adam : public detail::Optimiser<xpu> {
 public:
  explicit Adam(const Parameters<xpu>& parameters, AdamOptions options = {},
                SourceLocation caller = SourceLocation::current())
      : Adam::Optimiser(parameters, options.rate, 3, {".first", ".second"}, {"Adam", caller}),
        options_(options) {
    const detail::Call call{"Adam", caller};
    detail::check_setting("beta1", options.beta1, true, call);
    detail::check_setting("beta2", options.beta2, true, call);
    detail::check_setting("epsilon", options.epsilon, false, call);
    detail::check_setting("weight_decay", options.weight_decay, false, call);
  }

  /// Moves all the parameters, or none. It allocates nothing.
  void step(SourceLocation caller = SourceLocation::current()) {
    const NoInterruptScope whole(caller);
    const AdamOptions& options = options_;
    const auto& factors = this->factors_;
    // The bias of the second mean is taken out of the root, into the rate and into epsilon.
    const auto count = cast<double>(this->steps_ + 1);
    const auto root = sqrt(-expm1(count * std::log(options.beta2)));
    gnomon::tie(this->steps_, factors.at(0), factors.at(1), factors.at(2)) = {
        std::tuple(this->steps_ + 1, this->rate_ * root / -expm1(count * std::log(options.beta1)),
                   root * options.epsilon, 1 - this->rate_ * options.weight_decay),
        caller};
    factors.round({"step", caller});
    this->for_each([&]<class G>(const auto& /*parameter*/, const auto& value,
                                const Tensor<xpu, 1, G>& gradient, const auto& moment) {
      const auto first = options.beta1 * moment(0) + (1 - options.beta1) * gradient;
      const auto second = options.beta2 * moment(1) + (1 - options.beta2) * square(gradient);
      const auto change =
          factors.template at<G>(0) * first / (sqrt(second) + factors.template at<G>(1));
      gnomon::tie(moment(0), moment(1), value) = {
          std::tuple(first, second, value * factors.template at<G>(2) - change), caller};
    });
  }

 private:
  AdamOptions options_;
};

/// Scales all the gradients alike, so that their joint 2-norm is at most `max_norm`. Returns the
/// norm that they had, as a `double` tensor of rank 0. It does not wait.
template <class xpu>
auto clip_grad_norm(const Parameters<xpu>& parameters, double max_norm,
                    SourceLocation caller = SourceLocation::current()) {
  const detail::Call call{"clip_grad_norm", caller};
  if (detail::is_nan(max_norm) || max_norm < 0)
    call.fail("max_norm is ", max_norm, ", but must be at least 0");
  const detail::Factors<xpu> factors(2, detail::first_stream_of(parameters), call);
  const auto norm = factors.at(0);
  assign(norm, kWriteTo, 0, caller);
  parameters.for_each(
      [&](const std::string& /*name*/, const auto& /*value*/, const auto& gradient) {
        // Squares of large `float`s would overflow just when they need clipping.
        assign(norm, kAddTo, sum(square(cast<double>(gradient))), caller);
      });
  const NoInterruptScope whole(caller);
  gnomon::tie(norm, factors.at(1)) = {
      std::tuple(sqrt(norm), minimum(max_norm / (sqrt(norm) + 1e-6), 1)), caller};
  factors.round(call);
  parameters.for_each([&]<class G>(const std::string& /*name*/, const auto& /*value*/,
                                   const Tensor<xpu, 1, G>& gradient) {
    assign(gradient, kWriteTo, gradient * factors.template at<G>(1), caller);
  });
  return detail::OwningView<xpu, 0, double>(norm, factors.storage());
}

}  // namespace gnomon
