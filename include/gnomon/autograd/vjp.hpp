#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include <gnomon/autograd/variable.hpp>
#include <gnomon/expr/in_memory.hpp>

namespace gnomon {
namespace detail {

/// The gradients of `function`'s formula, which only `tie` can store. It records the formula on a
/// tape of its own, without copies and without the last forward kernel.
template <class Function, class Dy, class... Inputs>
struct Pullback {
  static constexpr bool stores_itself = true;
  using xpu = DeviceOrCpu<CommonDevice<Dy, Inputs...>>;

  Function function;
  Dy dy;
  std::tuple<Inputs...> inputs;

  template <class... Destinations>
  void store_in(const Call& call, Destinations&... destinations) const {
    if constexpr (sizeof...(Destinations) == sizeof...(Inputs)) {
      if constexpr ((can_store<xpu, Destinations::rank,
                               std::remove_pointer_t<decltype(destinations.data())>, Inputs>() &&
                     ...)) {
        store_each({"vjp", call.caller}, Indices<sizeof...(Inputs)>{}, destinations...);
      }
    }
  }

 private:
  template <int... Ix, class... Destinations>
  void store_each(const Call& call, std::integer_sequence<int, Ix...> /*each*/,
                  Destinations&... destinations) const {
    dy.error.check(call);
    (std::get<Ix>(inputs).error.check(call), ...);
    (Evaluator<xpu>::give_shape(destinations, std::get<Ix>(inputs), call), ...);
    (check_same_shape("destination", destinations.shape(), "its input",
                      std::get<Ix>(inputs).extents, call),
     ...);
    const WholeAssignment whole(call);
    (note_write(address_of(destinations.data()), call.caller), ...);
    Journal journal;
    // What the backward pass reads, and then what it writes.
    std::vector<Operand> in_use;
    const std::tuple variables{variable_of(journal, in_use, std::get<Ix>(inputs), call)...};
    const auto formula = as_expr(function(std::get<Ix>(variables)...));
    using E = std::remove_const_t<decltype(formula)>;
    static_assert(HasVariables<E>,
                  "gnomon: the function of vjp must give a formula of its arguments");
    formula.error.check(call);
    if (!broadcasts_to(dy.extents, formula.extents)) {
      call.fail("dy ", dy.extents, " does not broadcast to the result ", formula.extents);
    }
    using T = ValueOf<E>;
    const Value result = [&] {
      Recorder<xpu> recorder(journal, call, &in_use);
      return record_formula<T, false>(recorder, formula, false);
    }();

    Gradient& root = *result.gradient;
    const InMemory<xpu, E::rank, compute_t<T>> seed(
        broadcast_to(dy, formula.extents), root.stream.ref, call,
        [](const auto& view) { return view.is_contiguous(); });
    Gradient* const listed[] = {std::get<Ix>(variables).node.source->gradient.get()...};
    in_use.push_back(slot_of(seed.view(), Role::direct).operand);
    const auto begin = [&] {
      root.stream = HeldStream::of<xpu>(seed.stream(), call);
      root.total = const_cast<compute_t<T>*>(seed.view().data());
      root.has_shares = true;
      (lend<Inputs>(destinations, *listed[Ix], in_use, call), ...);
    };
    const auto end = [&] { (finish<Inputs>(destinations, *listed[Ix], call), ...); };
    journal.run_backward(root, {listed, sizeof...(Ix)}, call, begin, end);
    WholeAssignment::finish();
  }

  /// A tensor is borrowed, with its strides.
  template <class E>
  static auto variable_of(Journal& journal, std::vector<Operand>& in_use, const E& input,
                          const Call& call) {
    Recorder<xpu> recorder(journal, call, &in_use);
    auto operand = stored_operand(recorder, input, true);
    auto storage = std::const_pointer_cast<Storage>(operand.storage);
    const StreamRef stream = TensorAccess::stream(operand.view);
    if (storage == nullptr) storage = new_storage<xpu>(0, stream, call);
    auto gradient = new_gradient<xpu, ValueOf<E>>(input.extents.size(), storage->stream);
    return VariableAccess::of(operand.view, {std::move(storage), std::move(gradient)});
  }

  /// Lets the backward pass write a destination itself, if that is as a gradient is, and apart.
  template <class Input, int N, class T>
  static void lend(const Tensor<xpu, N, T>& destination, Gradient& gradient,
                   std::vector<Operand>& in_use, const Call& call) {
    const Operand written = slot_of(destination, Role::destination).operand;
    const bool is_apart = std::none_of(in_use.begin(), in_use.end(), [&](const Operand& other) {
      return other.shares_range_with(written);
    });
    in_use.push_back(written);
    if (!is_apart || !destination.is_contiguous() || !std::is_same_v<T, compute_t<ValueOf<Input>>>)
      return;
    gradient.stream = HeldStream::of<xpu>(TensorAccess::stream(destination), call);
    gradient.total = destination.data();
  }

  template <class Input, int N, class T>
  static void finish(const Tensor<xpu, N, T>& destination, Gradient& gradient, const Call& call) {
    if (gradient.size == 0) return;
    gradient.open({}, 0, call);
    if (gradient.total == destination.data()) return;
    const auto values = total_of<xpu, compute_t<ValueOf<Input>>>(gradient, destination.shape());
    Evaluator<xpu>::store(destination, as_expr(values), call);
  }
};

template <class T, ExpressionOrNumber E>
auto plain_input(E&& source) {
  static_assert(!HasVariables<E>, "gnomon: vjp takes plain tensors: use value() or detach");
  if constexpr (Number<E>) {
    return in_lanes<T>(source);
  } else {
    return detached(as_expr(std::forward<E>(source)));
  }
}

}  // namespace detail

/// The gradient for each input of the formula `function(inputs...)`, whose own is `dy`. Assign them
/// with `tie`. It needs no tape, and adds nothing to one.
template <class Function, detail::ExpressionOrNumber Dy, Expression... Inputs>
  requires(sizeof...(Inputs) > 0)
[[nodiscard]] auto vjp(Function function, Dy&& dy, Inputs&&... inputs) {
  static_assert((detail::kFloating<detail::ValueOf<Inputs>> && ...),
                "gnomon: the inputs of vjp must be floating: let the function capture the others");
  return detail::Pullback<Function, decltype(detail::plain_input<double>(std::forward<Dy>(dy))),
                          decltype(detail::plain_input<double>(std::forward<Inputs>(inputs)))...>{
      std::move(function),
      detail::plain_input<double>(std::forward<Dy>(dy)),
      {detail::plain_input<double>(std::forward<Inputs>(inputs))...}};
}

}  // namespace gnomon
