#pragma once

#include <tuple>

#include <gnomon/expr/evaluator.hpp>

namespace gnomon {
namespace detail {

/// Several results of one node, which only `tie` can store.
template <class E, class... T>
struct Joint {
  E expr;
};

/// Several results of one Producer, which they own. It may be able to write the destinations
/// itself.
template <class Maker, class... E>
struct ProducedTogether {
  explicit ProducedTogether(const Maker& producer, E... parts)
      : maker(&producer), results(std::move(parts)...) {}

  const Maker* maker;
  std::tuple<E...> results;
};

/// `Held` is a temporary view, or a reference to a named view or container.
template <class... Held>
class Tied {
  using xpu = CommonDevice<Held...>;

  template <class H>
  using Element = std::remove_pointer_t<decltype(std::declval<H>().data())>;

  struct Storing {
    template <class Values>
    static constexpr bool accepts = true;

    template <class Values>
    static void store(Tied& tied, const Values& values, SourceLocation caller) {
      tied.store_or_undo(values, {"tie", caller}, std::index_sequence_for<Held...>{});
    }
  };

 public:
  explicit Tied(Held... destinations) : destinations_(destinations...) {}

  /// Takes a `std::tuple` of expressions, all computed from the old values.
  void operator=(RightSide<Tied, Storing> results) { results.store_in(*this); }

 private:
  template <class Values, std::size_t... Ix>
  void store_or_undo(const Values& values, const Call& call, std::index_sequence<Ix...> each) {
    const bool had_shape[] = {has_shape(std::get<Ix>(destinations_))...};
    try {
      store(values, call, each);
    } catch (...) {
      ((had_shape[Ix] ? void() : Evaluator<xpu>::take_shape_back(std::get<Ix>(destinations_))),
       ...);
      throw;
    }
  }

  template <class... E, std::size_t... Ix>
  void store(const std::tuple<E...>& values, const Call& call,
             std::index_sequence<Ix...> /*each*/) {
    static_assert(sizeof...(E) == sizeof...(Held),
                  "gnomon: tie needs one value for each destination");
    if constexpr (sizeof...(E) == sizeof...(Held)) {
      if constexpr ((can_store<xpu, kRankOf<Held>, Element<Held>, E>() && ...)) {
        store_each(
            call, Indices<sizeof...(E)>{},
            in_precision_for<Element<Held>>(stored_expr<Element<Held>>(std::get<Ix>(values)))...);
      }
    }
  }

  template <int... Ix, class... E>
  void store_each(const Call& call, std::integer_sequence<int, Ix...> /*each*/,
                  const E&... values) {
    Execution<xpu, Store<NodeOf<E>, Element<Held>>...> execution(call, {{}, values.node, false}...);
    // Whatever can be refused comes before any container gets a shape.
    (values.error.check(call), ...);
    ((has_shape(std::get<Ix>(destinations_))
          ? enter_result<Ix>(execution, values, call, std::get<Ix>(destinations_))
          : void()),
     ...);
    (Evaluator<xpu>::give_shape(std::get<Ix>(destinations_), values, call), ...);
    (enter_result<Ix>(execution, values, call, std::get<Ix>(destinations_)), ...);
    execution.run();
  }

  template <class E, class... T, std::size_t... Ix>
  void store(const Joint<E, T...>& joint, const Call& call, std::index_sequence<Ix...> /*each*/) {
    static_assert(sizeof...(T) == sizeof...(Held),
                  "gnomon: tie needs one value for each destination");
    if constexpr ((can_store<xpu, kRankOf<Held>, Element<Held>,
                             ExprOf<DeviceOf<E>, E::rank, T, Leaf<T>>>() &&
                   ...)) {
      (Evaluator<xpu>::give_shape(std::get<Ix>(destinations_), joint.expr, call), ...);
      const auto shape = std::get<0>(destinations_).shape();
      (check_same_shape("destination", std::get<Ix>(destinations_).shape(), "the first", shape,
                        call),
       ...);
      Execution<xpu, Store<NodeOf<E>, Element<Held>...>> execution(call,
                                                                   {{}, joint.expr.node, false});
      enter_result<0>(execution, joint.expr, call, std::get<Ix>(destinations_)...);
      execution.run();
    }
  }

  template <class Maker, class... E, std::size_t... Ix>
  void store(const ProducedTogether<Maker, E...>& values, const Call& call,
             std::index_sequence<Ix...> each) {
    if constexpr (requires { values.maker->try_to_write(call, std::declval<Held&>()...); }) {
      (Evaluator<xpu>::give_shape(std::get<Ix>(destinations_), std::get<Ix>(values.results), call),
       ...);
      const WholeAssignment whole(call);
      if (!checks.finite && values.maker->try_to_write(call, std::get<Ix>(destinations_)...)) {
        return WholeAssignment::finish();
      }
    }
    store(values.results, call, each);
  }

  template <Expression E, class Positions>
  void store(const E& /*value*/, const Call& /*call*/, Positions /*each*/) {
    static_assert(
        kNever<E>,
        "gnomon: tie takes a std::tuple of values, such as std::tuple(max(x, 1), argmax(x, 1))");
  }

  /// For `vjp`.
  template <class Values, std::size_t... Ix>
    requires Values::stores_itself
  void store(const Values& values, const Call& call, std::index_sequence<Ix...> /*each*/) {
    static_assert(sizeof...(Ix) == std::tuple_size_v<decltype(values.inputs)>,
                  "gnomon: tie needs one destination for each input of vjp");
    values.store_in(call, std::get<Ix>(destinations_)...);
  }

  std::tuple<Held...> destinations_;
};

}  // namespace detail

/// `tie(a, b) = std::tuple(e1, e2)`. Results of one shape share a kernel, and so does a row
/// expression with its reductions.
template <detail::TensorLike... Destinations>
  requires(sizeof...(Destinations) > 0)
[[nodiscard]] auto tie(Destinations&&... destinations) {
  return detail::Tied<Destinations...>(destinations...);
}

// This form is the one that wins against `std::tie`.
template <detail::TensorLike... Destinations>
  requires(sizeof...(Destinations) > 0)
[[nodiscard]] auto tie(Destinations&... destinations) {
  return detail::Tied<Destinations&...>(destinations...);
}

}  // namespace gnomon
