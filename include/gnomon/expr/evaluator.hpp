#pragma once

#include <gnomon/cpu/short_map.hpp>
#include <gnomon/expr/execution.hpp>
#include <gnomon/expr/operators.hpp>

namespace gnomon {
namespace detail {

/// Recognises a leaf times or over numbers, whose factor a Producer may be able to apply itself.
template <class Node>
struct Scaled {
  using Element = void;
};

template <class T>
struct Scaled<Leaf<T>> {
  using Element = T;
  static double factor(const Leaf<T>& /*leaf*/) { return 1; }
};

template <class T, class Node>
struct Scaled<MapNode<T, op::Negate, Node>> : Scaled<Node> {
  static double factor(const auto& node) { return -Scaled<Node>::factor(item<0>(node.children)); }
};

template <class T, class Node>
  requires(Node::slots > 0)
struct Scaled<MapNode<T, op::Multiply, Node, Scalar<T>>> : Scaled<Node> {
  static double factor(const auto& node) {
    return Scaled<Node>::factor(item<0>(node.children)) * item<1>(node.children).value;
  }
};

template <class T, class Node>
  requires(Node::slots > 0)
struct Scaled<MapNode<T, op::Multiply, Scalar<T>, Node>> : Scaled<Node> {
  static double factor(const auto& node) {
    return item<0>(node.children).value * Scaled<Node>::factor(item<1>(node.children));
  }
};

template <class T, class Node>
struct Scaled<MapNode<T, op::Divide, Node, Scalar<T>>> : Scaled<Node> {
  static double factor(const auto& node) {
    return Scaled<Node>::factor(item<0>(node.children)) / item<1>(node.children).value;
  }
};

template <class xpu, int N, class T, class E>
concept MayBeProduced = std::is_same_v<typename Scaled<NodeOf<E>>::Element, T> && kFloating<T> &&
                        kRankOf<E> == N && std::is_same_v<DeviceOf<E>, xpu>;

/// Lets a Producer write the destination itself, if that is all that the expression asks.
template <class xpu, int N, class T, class E>
bool try_in_place(const Tensor<xpu, N, T>& destination, const E& source, double sign,
                  bool accumulate, const Call& call) {
  const Slot<N>& slot = source.slots[0];
  return slot.operand.producer != nullptr && source.error.is_empty() &&
         produce_in_place<xpu>(any_view_of(destination), slot.operand, numbers_of(source.extents),
                               slot.stride.data(), sign * Scaled<NodeOf<E>>::factor(source.node),
                               accumulate, kExponentBits<T>, check_finite<xpu>, call);
}

/// Gives one short error for each misuse, and false so that no long one follows.
template <class xpu, int N, class T, class E>
constexpr bool can_store() {
  using Value = ResultOf<E>;
  constexpr bool same_device = kOneOf<DeviceOf<E>, xpu, AnyDevice>;
  constexpr bool lossless = kFloating<std::remove_const_t<T>> || !kFloating<Value>;
  static_assert(!std::is_const_v<T>, "gnomon: cannot write to a tensor of const elements");
  static_assert(same_device, "gnomon: mixed devices: use copy, to_cpu or to_gpu");
  static_assert(kRankOf<E> <= N,
                "gnomon: wrong rank: the expression has more axes than the destination");
  static_assert(!HasVariables<E>,
                "gnomon: a tensor would drop this formula's gradient: use a Variable, or detach");
  static_assert(lossless, "gnomon: storing floating values in an integer tensor needs cast<T>");
#if !defined(__CUDACC__)
  [[maybe_unused]] const Runtime<xpu> runtime{};  // Refuses the gpu, once in a file.
  if (!std::is_same_v<xpu, cpu>) return false;
#endif
  return !std::is_const_v<T> && same_device && kRankOf<E> <= N && lossless && !HasVariables<E>;
}

/// The right side as an Expr. A number takes the destination's type.
template <class T, class E>
decltype(auto) stored_expr(const E& source) {
  if constexpr (Number<E>) {
    return in_lanes<Lane<T>>(source);
  } else if constexpr (TensorLike<E>) {
    return as_expr(source);
  } else {
    return source;
  }
}

/// The slots' axes are the last of their result's. Not inlined, so that assignments share it.
template <int M>
GNOMON_DETAIL_FILLS void enter_slots(SlotPlan* plans, const Slot<M>* slots, int count,
                                     int result_rank) {
  for (int slot = 0; slot < count; ++slot) {
    plans[slot].take(slots[slot].operand);
    for (int axis = 0; axis < M; ++axis) {
      plans[slot].stride[axis + result_rank - M] = slots[slot].stride[axis];
    }
  }
}

template <class xpu, int N, class T>
__attribute__((noinline)) void enter_destination(Statement& statement, int result, int which,
                                                 const Tensor<xpu, N, T>& destination,
                                                 NumberList value) {
  statement.enter_destination(result, which, any_view_of(destination), value);
}

/// Enters a result, its destinations and its expression in the tables of an Execution.
template <int Ix, class AnyExecution, class E, class... Views>
void enter_result(AnyExecution& execution, const E& source, const Call& call,
                  const Views&... destinations) {
  source.error.check(call);
  using Start = typename AnyExecution::AnyProgram::template PlaceOf<Ix>;
  Statement& statement = execution.statement;
  int which = 0;
  (enter_destination(statement, Ix, which++, destinations, numbers_of(source.extents)), ...);
  enter_slots(statement.slots.first + Start::slot + which, source.slots.data(), E::Node::slots,
              statement.results[Ix].rank);
  for (int row = 0; row < E::Node::hidden_rows; ++row) {
    execution.hidden[Start::hidden + row] = source.hidden[row];
  }
}

/// Whether the assignment whose exception is being handled ran to its end.
__attribute__((noinline, cold)) inline bool has_stored_its_values() {
  try {
    throw;
  } catch (const IndexError&) {
    return true;
  } catch (const NotFinite&) {
    return true;
  } catch (...) {
    return false;
  }
}

template <class xpu>
struct Evaluator {
  template <Update kUpdate, int N, class T, class E>
  static void update(const Tensor<xpu, N, T>& destination, const E& source, SourceLocation caller) {
    if constexpr (can_store<xpu, N, T, E>()) {
      const Call call{"assignment", caller};
      if constexpr (kUpdate == Update::write || kUpdate == Update::add) {
        store<kUpdate == Update::add>(destination, stored_expr<T>(source), call);
      } else if constexpr (kUpdate == Update::subtract) {
        if constexpr (MayBeProduced<xpu, N, T, decltype(stored_expr<T>(source))>) {
          if (try_in_place(destination, stored_expr<T>(source), -1, true, call)) return;
        }
        store(destination, destination - source, call);
      } else if constexpr (kUpdate == Update::multiply) {
        store(destination, destination * source, call);
      } else if constexpr (kUpdate == Update::divide) {
        store(destination, destination / source, call);
      } else {
        store(destination, destination % source, call);
      }
    }
  }

  template <Update kUpdate, int N, class T, class E>
  static void update(TensorContainer<xpu, N, T>& destination, const E& source,
                     SourceLocation caller) {
    if constexpr (can_store<xpu, N, T, E>()) {
      const Call call{"assignment", caller};
      if (kUpdate != Update::write && !destination.has_shape_) {
        call.fail("the container has no shape or values yet");
      }
      const bool is_first = !destination.has_shape_;
      give_shape(destination, stored_expr<T>(source), call);
      try {
        update<kUpdate>(static_cast<const Tensor<xpu, N, T>&>(destination), source, caller);
      } catch (...) {
        if (is_first) take_shape_back(destination);
        throw;
      }
    }
  }

  template <int N, class T, class E>
  static void reset(TensorContainer<xpu, N, T>& destination, const E& source,
                    SourceLocation caller) {
    const auto& value = stored_expr<T>(source);
    if (!destination.has_shape_ || destination.shape() == value.shape(caller)) {
      return update<Update::write>(destination, value, caller);
    }
    TensorContainer<xpu, N, T> fresh;
    fresh.allocator_ = destination.allocator_;
    fresh.allocate(value.extents, TensorAccess::stream(destination), {"reset", caller});
    update<Update::write>(fresh, value, caller);
    swap(destination, fresh);
  }

  /// For a `catch`: a first assignment that has stored no values must leave no shape.
  template <int N, class T>
  __attribute__((noinline, cold)) static void take_shape_back(
      TensorContainer<xpu, N, T>& destination) {
    if (has_stored_its_values()) return;
    TensorContainer<xpu, N, T> unshaped;
    unshaped.allocator_ = destination.allocator_;
    swap(destination, unshaped);
  }

  template <int N, class T>
  static void take_shape_back(const Tensor<xpu, N, T>& /*view*/) {}

  /// A container that has no shape takes that of the first thing assigned to it.
  template <int N, class T, class E>
  static void give_shape(TensorContainer<xpu, N, T>& destination, const E& source,
                         const Call& call) {
    if (destination.has_shape_) return;
    source.error.check(call);
    if constexpr (E::rank == N) {
      destination.allocate(source.extents, source.template first_stream<xpu>(), call);
    } else {
      call.fail("a container of rank ", N, " cannot take its shape from ", source.extents);
    }
  }

  template <int N, class T, class E>
  static void give_shape(const Tensor<xpu, N, T>& /*view*/, const E& /*source*/,
                         const Call& /*call*/) {}

  template <bool kAdds = false, int N, class T, class E>
  static void store(const Tensor<xpu, N, T>& destination, const E& source, const Call& call) {
    const auto& value = in_precision_for<T>(source);
    if constexpr (MayBeShort<kAdds, xpu, N, T, std::remove_cvref_t<decltype(value)>>) {
      if (store_if_short<kAdds>(destination, value, call)) return;
    }
    plan<kAdds>(destination, value, call);
  }

  template <bool kAdds, int N, class T, class E>
  __attribute__((noinline)) static void plan(const Tensor<xpu, N, T>& destination, const E& source,
                                             const Call& call) {
    if constexpr (MayBeProduced<xpu, N, T, E>) {
      if (try_in_place(destination, source, 1, kAdds, call)) return;
    }
    Execution<xpu, Store<NodeOf<E>, T>> execution(call, {{}, source.node, kAdds});
    enter_result<0>(execution, source, call, destination);
    execution.template run<kAdds>();
  }
};

}  // namespace detail

/// Writes or adds an expression, or does nothing, as `req` says at run time.
template <detail::TensorLike Destination, detail::ExpressionOrNumber E>
void assign(Destination&& destination, OpReq req, const E& source,
            SourceLocation caller = SourceLocation::current()) {
  using Evaluator = detail::Evaluator<detail::DeviceOf<Destination>>;
  if (req == kAddTo) {
    Evaluator::template update<detail::Update::add>(destination, source, caller);
  } else if (req != kNullOp) {
    Evaluator::template update<detail::Update::write>(destination, source, caller);
  }
}

/// A new contiguous container with the expression's values, on its device.
template <Expression E>
[[nodiscard]] detail::ContainerFor<E> eval(const E& source,
                                           SourceLocation caller = SourceLocation::current()) {
  return detail::ContainerFor<E>(source, caller);
}

}  // namespace gnomon
