#pragma once

#include <gnomon/tensor/expression.hpp>

// Where a formula that has a `Variable` leaves the plain code. These functions are defined by
// `<gnomon/autograd.hpp>`, without which no formula has one.
namespace gnomon::detail {

template <class E>
concept HasVariables = std::remove_cvref_t<E>::Node::has_variables;

/// The same values as a plain formula.
template <class E>
auto detached(const E& formula) {
  return formula;
}

template <HasVariables E>
auto detached(const E& formula);

/// As `detached`, with a compile error.
template <class E>
auto refuse_variables(const E& formula);

template <class T, class Op, class... E>
auto map_of_variables(const char* name, const Op& op, const E&... inputs);

template <class T, class Reducer, class E, class Over>
auto reduction_of_variables(const Reducer& reducer, const E& input, const Over& over);

template <class E, class AnyShape>
auto reshape_of_variables(const E& input, const AnyShape& shape, const Call& call);

/// An operator with its gradient, to be called with the operands. `forward(operands...)` is the
/// plain operator. Rule k is `rule(dy, y, operands...)`, and gives the formula of the gradient of
/// operand k, which is summed over the axes that the operand is broadcast along. The operands after
/// the last rule have no gradient.
///
/// A rule declares each tensor that it reads as `const Expression auto&`. Where it says only `auto`
/// it gets an object with a `shape()`, and nothing is saved.
template <class Forward, class... Rule>
auto differentiable(const Call& call, const Forward& forward, const Rule&... rules);

/// In place of the rules, one `function(dy, operands...)` that gives a `std::tuple` of the
/// gradients of the first `kOperands`. It is for gradients that share their work.
template <int kOperands, class Function>
struct JointRule {
  Function function;
};

template <int kOperands, class Function>
JointRule<kOperands, Function> joint_rule(const Function& function) {
  return {function};
}

}  // namespace gnomon::detail
