#pragma once

#include <tuple>

#include <gnomon/expr/expr.hpp>
#include <gnomon/expr/tracking.hpp>

// The ways in which an `OperatorEntry` calls an operator's rules.
namespace gnomon::detail {

/// What a rule gets for a tensor that it does not read.
template <int N>
struct ShapeAlone {
  Shape<N> extents;

  Shape<N> shape() const { return extents; }
};

/// Calls a rule with `dy` and some tensors: the result, and then the operands.
template <class Rule, class Dy, class Positions, class... Tensors>
struct RuleCall;

template <class Rule, class Dy, int... Ix, class... Tensors>
struct RuleCall<Rule, Dy, std::integer_sequence<int, Ix...>, Tensors...> {
  template <int k>
  static constexpr bool reads = !std::is_invocable_v<
      const Rule&, const Dy&,
      const std::conditional_t<Ix == k, ShapeAlone<Tensors::rank>, Tensors>&...>;
  static constexpr unsigned read = set_of(reads<Ix>...);

  template <int k, class View>
  static auto argument(const View& view) {
    if constexpr (reads<k>) {
      return view;
    } else {
      return ShapeAlone<View::rank>{view.shape()};
    }
  }

  static auto call(const Rule& rule, const Dy& dy, const Tensors&... tensors) {
    return rule(dy, argument<Ix>(tensors)...);
  }
};

/// The `Backward` of one rule for each operand. `kWanted` is the set of those that have variables.
template <unsigned kWanted, class AllRules, class Dy, class Y, class... Views>
struct RuleForEach {
  using Each = Indices<std::tuple_size_v<AllRules>>;
  template <int k>
  using CallOf =
      RuleCall<std::tuple_element_t<k, AllRules>, Dy, Indices<1 + sizeof...(Views)>, Y, Views...>;

  template <int k>
  static constexpr unsigned read_by() {
    if constexpr (((kWanted >> k) & 1U) != 0) return CallOf<k>::read;
    return 0;
  }

  template <int... k>
  static constexpr unsigned read_by_any(std::integer_sequence<int, k...> /*rules*/) {
    return (read_by<k>() | ...);
  }

  static constexpr unsigned read = read_by_any(Each{});

  AllRules rules;

  template <int k = 0, class Add>
  void run(const Dy& dy, const Y& y, const std::tuple<Views...>& views, const Add& add) const {
    if constexpr (((kWanted >> k) & 1U) != 0) {
      add(Constant<k>{}, [&] {
        return std::apply(
            [&](const Views&... each) {
              return CallOf<k>::call(std::get<k>(rules), dy, y, each...);
            },
            views);
      });
    }
    if constexpr (k + 1 < Each::size()) run<k + 1>(dy, y, views, add);
  }
};

/// The `Backward` for one function that gives all the gradients.
template <class Function, unsigned kWanted, bool kReadsResult>
struct RuleForAll {
  static constexpr unsigned read = kReadsResult ? ~0U : ~1U;

  Function function;

  template <class Dy, class Y, class... Views, class Add>
  void run(const Dy& dy, [[maybe_unused]] const Y& y, const std::tuple<Views...>& views,
           const Add& add) const {
    const auto gradients = std::apply(
        [&](const Views&... each) {
          if constexpr (kReadsResult) {
            return function(dy, y, each...);
          } else {
            return function(dy, each...);
          }
        },
        views);
    if constexpr (Expression<decltype(gradients)>) {
      add_each(std::tie(gradients), add);
    } else {
      add_each(gradients, add);
    }
  }

  template <int k = 0, class... E, class Add>
  static void add_each(const std::tuple<E...>& gradients, const Add& add) {
    static_assert((kWanted >> sizeof...(E)) == 0,
                  "gnomon: backward must give a gradient for each operand up to the last variable");
    if constexpr (((kWanted >> k) & 1U) != 0) {
      add(Constant<k>{}, [&]() -> const auto& { return std::get<k>(gradients); });
    }
    if constexpr (k + 1 < sizeof...(E)) add_each<k + 1>(gradients, add);
  }
};

template <class AllRules>
struct RulesOf {
  static constexpr int operands = std::tuple_size_v<AllRules>;
  template <unsigned kWanted, class... Tensors>
  using Backward = RuleForEach<kWanted, AllRules, Tensors...>;

  static AllRules callable(const AllRules& rules) { return rules; }
};

template <int kOperands, class Function>
struct RulesOf<std::tuple<JointRule<kOperands, Function>>> {
  static constexpr int operands = kOperands;
  template <unsigned kWanted, class... Tensors>
  using Backward = RuleForAll<Function, kWanted, false>;

  static Function callable(const auto& rules) { return std::get<0>(rules).function; }
};

}  // namespace gnomon::detail
