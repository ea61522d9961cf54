#pragma once

#include <gnomon/autograd/gradient_stores.hpp>
#include <gnomon/autograd/routing.hpp>
#include <gnomon/autograd/terms.hpp>

// Builds and launches the one kernel that gives every mention in a term its share. In layer norm
// that is `Gradients(Adjoint(dy, ...), Adjoint(sum(Adjoint(dy, ...)), ...), ...)`: a sweep through
// the formula, and one through the input of each reduction, which starts from a sum along the row.
// The planner fuses those sums as it does any others.
namespace gnomon::detail {

/// The shares that a section may store: on the CPU they stay in L2, and on the GPU they are enough
/// to hide a launch.
inline constexpr index_t kCpuShareSection = index_t{1} << 17;
inline constexpr index_t kGpuShareSection = index_t{1} << 24;

/// The shares of a term's mentions as one node, or that of one nested term.
template <class G, int kTarget, bool kSkipsZeros, bool kIsPerRow, class Term, class Seed>
auto adjoint_of(const Term& term, const Seed& dy) {
  const auto parts = sweep_through<false, kTarget>(term);
  using Sweep = decltype(parts.sweep);
  constexpr bool kOne = kTarget != kAllMentions;
  // On the CPU the cost decides what has a tile: an Array cannot, a value for each row should, and
  // one that is only summed need not.
  constexpr int kCost = !kOne || Sweep::cost == 0 ? 0 : kCostlyOperation - (kIsPerRow ? 0 : 1);
  const Adjoint<G, Sweep, kSkipsZeros, kOne, kCost> op{{}, parts.sweep};
  return std::apply([&](const auto&... inputs) { return map_of<G>("", op, dy, inputs...); },
                    parts.inputs);
}

/// A tuple of the nodes that give the shares of all mentions, in the order of `for_each_leaf`.
template <class G, bool kSkipsZeros, bool kIsPerRow = false, class Term, class Seed>
auto adjoints_of(const Term& term, const Seed& dy) {
  const auto inside = [&]<int k>(Constant<k> /*target*/) {
    const auto& target = nested_term<k>(term);
    using Target = std::remove_cvref_t<decltype(target)>;
    return adjoints_of<G, Target::is_masked, Target::is_per_row>(
        target.inner,
        target.seed_from(adjoint_of<typename Target::Value, k, kSkipsZeros, kIsPerRow>(term, dy)));
  };
  return [&]<int... k>(std::integer_sequence<int, k...> /*targets*/) {
    if constexpr (Term::mentions == 0) {
      return std::tuple_cat(inside(Constant<k>{})...);
    } else {
      return std::tuple_cat(
          std::make_tuple(adjoint_of<G, kAllMentions, kSkipsZeros, false>(term, dy)),
          inside(Constant<k>{})...);
    }
  }(Indices<Term::nested>{});
}

template <class T, int>
using ForEach = T;

template <class xpu, class G, int kOwnMentions, int... Ix, class... Shares>
void launch_gradients(const BackwardMap& map, const Section& section, const Call& call,
                      std::integer_sequence<int, Ix...> /*outputs*/, const Shares&... shares) {
  constexpr int kOutputs = sizeof...(Ix);
  constexpr int kCost = (kOutputs + ... + decltype(Shares::Node::op)::sweep_cost);
  Gradients<kOutputs, kOwnMentions, kCost> op{};
  auto& merges = op.merges;
  for (int index = 0; index < kOutputs; ++index) {
    const Route& route = map.routes[index];
    merges.output_of[index] = route.leader < 0 ? -1 : map.routes[route.leader].output;
    if (route.output < 0) continue;
    merges.adds_at_first.set(route.output, route.target.adds);
    merges.adds_later.set(route.output, route.target.adds || route.is_folded);
  }
  const auto root =
      map_node(kNull<G>, op, ForEach<OldValue<G>, Ix>{}..., OldValue<G>{}, shares.node...);
  Execution<xpu, Store<std::remove_const_t<decltype(root)>, ForEach<G, Ix>...>> execution(
      call, {{}, root, false});
  SlotPlan* slots = execution.statement.slots.first + 2 * kOutputs + 1;
  Extents* hidden = execution.hidden.data();
  ((enter_slots(slots, shares.slots.data(), Shares::Node::slots, Shares::rank),
    copy_rows(hidden, shares.hidden), slots += Shares::Node::slots,
    hidden += Shares::Node::hidden_rows),
   ...);
  enter_outputs(execution.statement, map, section);
  execution.run();
}

/// Takes `dy`, a formula of the term's shape, to the gradients that `pass` wants. `owner` is the
/// gradient that it reads, if it is all of one. `swept` has the axes that it reduces.
template <class xpu, bool kSkipsZeros, class Term, class Seed>
void run_backward_map(const Term& term, Span<const Mention> mentions, const Seed& dy,
                      Gradient* owner, Array<bool, Seed::rank> swept, std::uint64_t pass,
                      const Call& call) {
  using G = typename Term::Widest;
  constexpr int kMentions = Term::all_mentions;
  using Formula = std::pair<const Term&, const Seed&>;
  const Formula formula{term, dy};
  const auto launch = [](const BackwardMap& map, const Section& section, const Call& named) {
    const Formula& own = *static_cast<const Formula*>(map.formula);
    std::apply(
        [&](const auto&... shares) {
          launch_gradients<xpu, G, Term::mentions>(map, section, named, Indices<kMentions>{},
                                                   shares...);
        },
        adjoints_of<G, kSkipsZeros>(own.first, own.second));
  };
  Strided seed;
  constexpr bool kIsInMemory = std::is_base_of_v<Leaf<G>, typename Seed::Node>;
  if constexpr (kIsInMemory) {
    const auto view = view_of_leaf<xpu>(dy);
    seed = {view.data(), widened(TensorAccess::strides(view)), TensorAccess::stream(view)};
  }
  Array<bool, kMaxRank> may_fold{};
  for (int axis = 0; std::is_same_v<xpu, cpu> && axis < Seed::rank; ++axis) {
    // Split in two, an axis could not be swept by a fused reduction.
    if constexpr (Term::nested > 0) swept[axis] |= nested_term<0>(term).rows.over.reduced[axis];
    may_fold[axis] = !swept[axis];
  }
  Route routes[kMentions];
  Share shares[kMentions];
  const BackwardMap map{
      mentions, routes, shares,   kIsInMemory ? &seed : nullptr,
      owner,    launch, &formula, std::is_same_v<xpu, gpu> ? kGpuShareSection : kCpuShareSection,
      may_fold};
  Router(map, pass, call).run(Region::of(dy.extents));
}

}  // namespace gnomon::detail
