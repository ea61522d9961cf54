#pragma once

#include <gnomon/core/aggregates.hpp>

// How an element-wise operation tells `<gnomon/autograd.hpp>` its derivative. For each operand k
// that has one, it has a member that gives that operand's share of `dy`, from the packs of the
// result and of all the operands. That of `a / b` for a is:
//
//   template <class P>
//   P gradient(Constant<0>, const P& dy, Unread /*y*/, Unread /*a*/, const P& b) const {
//     return dy / b;
//   }
//
// What every rule takes as `Unread` is neither saved nor computed again. In place of a rule, bit k
// of `passes_gradient` says that operand k gets `dy` itself.
namespace gnomon::detail {

struct Unread {
  Unread() = default;
  template <class Value>
  GNOMON_DETAIL_INLINE Unread(const Value& /*value*/) {}
};

}  // namespace gnomon::detail
