#pragma once

#include <gnomon/expr/in_memory.hpp>
#include <gnomon/expr/tie.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/nn/ctc/cpu.hpp>
#include <gnomon/nn/ctc/gpu.hpp>

namespace gnomon {

enum class CtcBlank { first, last };

struct CtcOptions {
  CtcBlank blank = CtcBlank::first;
};

namespace detail {

/// The operands of a CTC call, whose shapes fit.
template <class X, class Labels, class InputLengths, class LabelLengths>
struct CtcInputs {
  using Device = CommonDevice<X, Labels, InputLengths, LabelLengths>;
  using xpu = DeviceOrCpu<Device>;
  using Value = AsFloating<ValueOf<X>>;
  using Real = compute_t<Value>;

  X x;
  Labels labels;
  InputLengths input_lengths;
  LabelLengths label_lengths;
  CtcOptions options;
  Call origin;

  StreamRef first_stream() const { return x.template first_stream<xpu>(); }

  template <int N>
  bool lie_apart_from(const Tensor<xpu, N, Real>& result) const {
    return !may_read(result, x, labels, input_lengths, label_lengths);
  }

  /// Whether the kernels can write a gradient there.
  bool suit(const Tensor<xpu, 3, Real>& dx) const {
    return has_dense_rows(dx) && lie_apart_from(dx);
  }

  template <class T>
  static CtcRows<T> rows_of(const Tensor<xpu, 3, T>& view) {
    return {view.data(), view.stride(0), view.stride(1)};
  }

  void run(const CtcResults<Real>& results, StreamRef stream, const Call& call) const {
    const index_t frames = x.extents[0];
    const index_t sequences = x.extents[1];
    const index_t classes = x.extents[2];
    if (sequences == 0) return;
    const InMemory<xpu, 3, Real> scores(x, stream, call, has_dense_rows<const Real>);
    const auto given = in_memory(labels, stream, call);
    const auto given_frames = in_memory(input_lengths, stream, call);
    const auto given_counts = in_memory(label_lengths, stream, call);
    const Memory checked = Runtime<xpu>::scratch(
        sequences * kSizeOf<CtcLengths> + labels.extents.size() * kSizeOf<index_t>, stream, call);
    auto* const lengths = static_cast<CtcLengths*>(checked.get());
    const CtcTargets targets{lengths, pointer_at<index_t>(address_of(lengths + sequences)),
                             labels.extents[1]};
    const bool blank_first = options.blank == CtcBlank::first;
    const index_t first_label = blank_first ? 1 : 0;
    using Check = CtcCheck<ViewOf<Labels>, ViewOf<InputLengths>, ViewOf<LabelLengths>>;
    const Check check{given.view(),
                      given_frames.view(),
                      given_counts.view(),
                      targets,
                      frames,
                      {first_label, first_label + classes - 1},
                      Runtime<xpu>::fault_slot(stream, call),
                      index_site(origin, "label", labels.extents),
                      index_site(origin, "input length", input_lengths.extents),
                      index_site(origin, "label length", label_lengths.extents)};
    const CtcProblem<Real> problem{results, rows_of(scores.view()),        frames, sequences,
                                   classes, blank_first ? 0 : classes - 1, targets};
    StreamRef streams[] = {scores.stream(), given.stream(), given_frames.stream(),
                           given_counts.stream()};
    ordered_with<xpu>({streams, 4}, stream, call, [&] {
      Kernel<Check, xpu>::Launch({stream, call.caller}, sequences * targets.positions(), check);
      expect_bytes(bytes_of_tensors(scores.view()) * (problem.wants_gradient() ? 2 : 1));
      run_ctc(xpu{}, problem, stream, call);
    });
  }

 private:
  template <class E>
  using ViewOf = Tensor<xpu, E::rank, const compute_t<ValueOf<E>>>;

  template <class E>
  static auto in_memory(const E& source, StreamRef stream, const Call& call) {
    return InMemory<xpu, E::rank, compute_t<ValueOf<E>>>(source, stream, call,
                                                         [](const auto& /*view*/) { return true; });
  }

  template <class T>
  static bool has_dense_rows(const Tensor<xpu, 3, T>& view) {
    return view.size(2) == 1 || view.stride(2) == 1;
  }
};

template <class X, class Labels, class InputLengths, class LabelLengths>
auto ctc_inputs(X&& x, Labels&& labels, InputLengths&& input_lengths, LabelLengths&& label_lengths,
                CtcOptions options, const Call& call) {
  static_assert(
      kRankOf<X> == 3 && kRankOf<Labels> == 2 && kRankOf<InputLengths> == 1 &&
          kRankOf<LabelLengths> == 1,
      "gnomon: wrong rank: CTC needs x of (T, B, C), labels of (B, L) and lengths of (B)");
  auto scores = checked_expr(std::forward<X>(x), call);
  auto given = checked_expr(std::forward<Labels>(labels), call);
  auto frames = checked_expr(std::forward<InputLengths>(input_lengths), call);
  auto counts = checked_expr(std::forward<LabelLengths>(label_lengths), call);
  const Shape<3> shape = scores.extents;
  if (shape[2] == 0) call.fail("x ", shape, " must have a class for the blank");
  const auto check_batch = [&](const char* name, const auto& extents) {
    if (extents[0] == shape[1]) return;
    call.fail(name, extents, " must have one entry for each sequence of x ", shape);
  };
  check_batch("labels ", given.extents);
  check_batch("input_lengths ", frames.extents);
  check_batch("label_lengths ", counts.extents);
  return CtcInputs<decltype(scores), decltype(given), decltype(frames), decltype(counts)>{
      std::move(scores), std::move(given), std::move(frames), std::move(counts), options, call};
}

/// Makes the losses if N is 1, and the gradient if it is 3.
template <class Inputs, int N>
class CtcOneResult : public TensorProducer<typename Inputs::xpu, N, typename Inputs::Real> {
 public:
  CtcOneResult(const Shape<N>& result, Inputs inputs)
      : CtcOneResult::TensorProducer(result), inputs_(std::move(inputs)) {}

  bool accepts(const Producer::Target& target) const override {
    if constexpr (N == 1) {
      return target.is_plain() && inputs_.lie_apart_from(this->view_of(target));
    } else {
      return !target.accumulate && inputs_.suit(this->view_of(target));
    }
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    const auto result = this->view_of(target);
    if constexpr (N == 1) {
      inputs_.run({result.data(), result.stride(0)}, target.stream, call);
    } else {
      const auto scale = static_cast<typename Inputs::Real>(target.scale);
      inputs_.run({.dx = Inputs::rows_of(result), .dx_scale = scale}, target.stream, call);
    }
  }

 private:
  Inputs inputs_;
};

template <class Inputs, int N>
auto ctc_result(Shape<N> shape, Inputs& inputs) {
  const StreamRef stream = inputs.first_stream();
  return produced<typename Inputs::Device, typename Inputs::Value>(
      std::make_shared<CtcOneResult<Inputs, N>>(shape, std::move(inputs)), stream);
}

/// Makes the gradient and then the losses in one piece of scratch, or each in its destination.
template <class Inputs>
class CtcBothResults : public TensorProducer<typename Inputs::xpu, 1, typename Inputs::Real> {
  using xpu = typename Inputs::xpu;
  using Real = typename Inputs::Real;

 public:
  explicit CtcBothResults(Inputs inputs)
      : CtcBothResults::TensorProducer(Shape{inputs.x.extents.size() + inputs.x.extents[1]}),
        inputs_(std::move(inputs)) {}

  static auto results(Inputs inputs) {
    const Shape<3> shape = inputs.x.extents;
    const StreamRef stream = inputs.first_stream();
    const auto producer = std::make_shared<CtcBothResults>(std::move(inputs));
    const auto whole = produced<typename Inputs::Device, typename Inputs::Value>(producer, stream);
    return ProducedTogether(
        *producer,
        part_of<typename Inputs::Value, Real>(whole, shape.size() * kSizeOf<Real>, Shape{shape[1]}),
        part_of<typename Inputs::Value, Real>(whole, 0, shape));
  }

  void produce(const Producer::Target& target, const Call& call) const override {
    const Tensor<xpu, 3, Real> dx(static_cast<Real*>(target.data), inputs_.x.extents);
    inputs_.run({dx.data() + dx.size(), 1, Inputs::rows_of(dx)}, target.stream, call);
  }

  /// False, with nothing done, if the destinations need the planner.
  bool try_to_write(const Call& call, const Tensor<xpu, 1, Real>& loss,
                    const Tensor<xpu, 3, Real>& dx) const {
    const StreamRef stream = Runtime<xpu>::resolved(TensorAccess::stream(loss), call);
    if (!(dx.shape() == inputs_.x.extents) || loss.size() != dx.size(1) ||
        !(Runtime<xpu>::resolved(TensorAccess::stream(dx), call) == stream) || !inputs_.suit(dx) ||
        !inputs_.lie_apart_from(loss) || !loss.is_contiguous() ||
        repeats_an_element(3, widened(dx.shape()), widened(TensorAccess::strides(dx))) ||
        slot_of(loss, Role::destination)
            .operand.shares_range_with(slot_of(dx, Role::destination).operand)) {
      return false;
    }
    note_write(address_of(loss.data()), call.caller);
    note_write(address_of(dx.data()), call.caller);
    inputs_.run({loss.data(), 1, Inputs::rows_of(dx)}, stream, call);
    return true;
  }

 private:
  Inputs inputs_;
};

}  // namespace detail

/// The connectionist temporal classification loss of each sequence. x is (T, B, C), scores before
/// softmax; labels is (B, L); the lengths and the result are (B). With no alignment it is `+inf`.
template <Expression X, Expression Labels, Expression InputLengths, Expression LabelLengths>
[[nodiscard]] auto ctc_loss(X&& x, Labels&& labels, InputLengths&& input_lengths,
                            LabelLengths&& label_lengths, CtcOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  auto inputs = detail::ctc_inputs(
      std::forward<X>(x), std::forward<Labels>(labels), std::forward<InputLengths>(input_lengths),
      std::forward<LabelLengths>(label_lengths), options, {"ctc_loss", caller});
  return detail::ctc_result(Shape{inputs.x.extents[1]}, inputs);
}

/// The gradient of the summed losses. It is 0 past a sequence's length, and with no alignment.
template <Expression X, Expression Labels, Expression InputLengths, Expression LabelLengths>
[[nodiscard]] auto ctc_loss_grad(X&& x, Labels&& labels, InputLengths&& input_lengths,
                                 LabelLengths&& label_lengths, CtcOptions options = {},
                                 SourceLocation caller = SourceLocation::current()) {
  auto inputs = detail::ctc_inputs(
      std::forward<X>(x), std::forward<Labels>(labels), std::forward<InputLengths>(input_lengths),
      std::forward<LabelLengths>(label_lengths), options, {"ctc_loss_grad", caller});
  return detail::ctc_result(inputs.x.extents, inputs);
}

/// For `tie(loss, dx) =`, at the cost of the gradient alone.
template <Expression X, Expression Labels, Expression InputLengths, Expression LabelLengths>
[[nodiscard]] auto ctc_loss_with_grad(X&& x, Labels&& labels, InputLengths&& input_lengths,
                                      LabelLengths&& label_lengths, CtcOptions options = {},
                                      SourceLocation caller = SourceLocation::current()) {
  auto inputs = detail::ctc_inputs(
      std::forward<X>(x), std::forward<Labels>(labels), std::forward<InputLengths>(input_lengths),
      std::forward<LabelLengths>(label_lengths), options, {"ctc_loss_with_grad", caller});
  return detail::CtcBothResults<decltype(inputs)>::results(std::move(inputs));
}

template <Expression X, Expression Labels, Expression InputLengths, Expression LabelLengths>
  requires detail::HasVariables<X>
[[nodiscard]] auto ctc_loss(X&& x, Labels&& labels, InputLengths&& input_lengths,
                            LabelLengths&& label_lengths, CtcOptions options = {},
                            SourceLocation caller = SourceLocation::current()) {
  return detail::differentiable(
      {"ctc_loss", caller},
      [=](const auto&... operands) { return ctc_loss(operands..., options, caller); },
      [=](const auto& dy, auto /*y*/, const Expression auto&... operands) {
        return ctc_loss_grad(operands..., options, caller) * expand_dims(dy, 1);
      })(std::forward<X>(x), std::forward<Labels>(labels),
         std::forward<InputLengths>(input_lengths), std::forward<LabelLengths>(label_lengths));
}

}  // namespace gnomon
