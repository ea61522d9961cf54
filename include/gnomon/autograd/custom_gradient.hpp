#pragma once

#include <tuple>

#include <gnomon/autograd/variable.hpp>

namespace gnomon {
namespace detail {

template <class Forward, class Backward>
struct CustomOperator {
  Forward forward;
  Backward backward;
  Call call;

  template <Expression... E>
  auto operator()(E&&... operands) const {
    if constexpr ((HasVariables<E> || ...)) {
      return apply(Indices<sizeof...(E)>{}, checked_expr<true>(std::forward<E>(operands), call)...);
    } else {
      return forward(std::forward<E>(operands)...);
    }
  }

  /// `forward` may run kernels of its own, so it is called once, and at once.
  template <int... Ix, class... E>
  auto apply(std::integer_sequence<int, Ix...> /*each*/, const E&... operands) const {
    using xpu = CommonDevice<E...>;
    static_assert(
        !HasVariables<std::invoke_result_t<const Forward&, Tensor<xpu, E::rank, ValueOf<E>>...>>,
        "gnomon: a variable that forward captures would get no gradient: make it an operand");
    if (Journal* const journal = Journal::current()) {
      Recorder<xpu> recorder(*journal, call);
      const std::tuple stored{stored_operand(recorder, operands, true)...};
      Variable result(forward(std::get<Ix>(stored).view...), call.caller);
      const auto y = result.value();
      using T = ValueOf<decltype(y)>;
      constexpr int N = decltype(y)::rank;
      constexpr bool kReadsResult =
          !std::is_invocable_v<const Backward&, Tensor<xpu, N, compute_t<T>>,
                               decltype(std::get<Ix>(stored).view)...>;
      using Rule = RuleForAll<Backward, set_of(E::Node::has_variables...), kReadsResult>;
      const Value& value = VariableAccess::value_of(result, call);
      recorder.add(
          std::make_unique<OperatorEntry<
              xpu, N, T, Rule, std::tuple_element_t<Ix, std::remove_const_t<decltype(stored)>>...>>(
              Rule{backward}, y, value.storage, std::get<Ix>(stored)...),
          value);
      return result;
    }
    Journal unused;
    Recorder<xpu> recorder(unused, call);
    const std::tuple stored{stored_operand(recorder, operands, false)...};
    return Variable(forward(std::get<Ix>(stored).view...), call.caller);
  }
};

}  // namespace detail

/// An operator with a rule of your own. `forward(operands...)` gives a formula or a container.
/// `backward(dy, operands...)`, or else `backward(dy, y, operands...)`, gives the gradient of the
/// first operand, or a `std::tuple` of them. Called with variables, the operator hands both plain
/// tensors, and returns a Variable.
template <class Forward, class Backward>
[[nodiscard]] auto custom_gradient(Forward forward, Backward backward,
                                   SourceLocation caller = SourceLocation::current()) {
  return detail::CustomOperator<Forward, Backward>{
      std::move(forward), std::move(backward), {"custom_gradient", caller}};
}

}  // namespace gnomon
