#pragma once

#include <tuple>

#include <gnomon/autograd/formula_entry.hpp>
#include <gnomon/autograd/operator_rules.hpp>

// The entry of an operator that has rules of its own, such as `dot` or `pool`. With no tape it is
// as lazy as the plain one. A tape stores its operands and its result, and the rules get tensors.
namespace gnomon::detail {

template <class xpu, int N, class T>
struct StoredOperand {
  Tensor<xpu, N, T> view;
  /// Null for a plain tensor that is read where it lies.
  std::shared_ptr<const Storage> storage;
  Mention mention;
};

/// An operand in memory. A plain one that `is_saved` is a copy.
template <class xpu, class E>
auto stored_operand(Recorder<xpu>& recorder, const E& formula, [[maybe_unused]] bool is_saved) {
  using Node = typename E::Node;
  constexpr int N = E::rank;
  if constexpr (IsTracked<Node>) {
    using T = decltype(stored_element<Node>());
    Value value = recorder.template value_of<true>(*formula.node.source, true);
    const auto leaf = leaf_of<xpu>(formula.node, formula.slots.data(), formula.extents, value);
    return StoredOperand<xpu, N, T>{view_of_leaf<xpu>(leaf),
                                    std::move(value.storage),
                                    {std::move(value.gradient), positions_of(formula.slots[0])}};
  } else if constexpr (Node::has_variables) {
    using T = ValueOf<E>;
    Value value = record_formula<T, true>(recorder, formula, true);
    const Positions whole{0, Region::of(formula.extents).packed_strides()};
    return StoredOperand<xpu, N, T>{view_of<xpu, T>(*value.storage, formula.extents),
                                    value.storage,
                                    {std::move(value.gradient), whole}};
  } else {
    using T = ValueOf<E>;
    if constexpr (std::is_same_v<Node, Leaf<T>>) {
      if (recorder.borrows(formula.slots[0].operand, is_saved)) {
        return StoredOperand<xpu, N, T>{view_of_leaf<xpu>(formula), {}, {}};
      }
    }
    std::vector<std::shared_ptr<const Storage>> owner;
    const auto leaf = recorder.template computed<T>(formula, owner);
    return StoredOperand<xpu, N, T>{view_of_leaf<xpu>(leaf), std::move(owner[0]), {}};
  }
}

/// Adds what a rule gives to the gradient of an operand, summed where that is broadcast.
template <class xpu, class G, int N, class E>
void add_to_operand(const Mention& operand, const Shape<N>& shape, const E& given,
                    const Call& call) {
  static_assert(kRankOf<E> >= N, "gnomon: wrong rank: a gradient needs the axes of its operand");
  const auto formula = checked_expr(given, call);
  if (!broadcasts_to(shape, formula.extents)) {
    call.fail("a rule gave a gradient of shape ", formula.extents, " for an operand of ", shape);
  }
  const Region region = Region::of(formula.extents);
  if (region.size() == 0) return;
  Positions at{operand.at.origin};
  for (int axis = 0; axis < N; ++axis)
    at.strides[region.rank - N + axis] = operand.at.strides[axis];
  Gradient& gradient = *operand.gradient;
  Memory scratch;
  Gradient::Opened target{{nullptr, region.packed_strides(), gradient.stream.ref}, false};
  if (at.repeat_in(region)) {
    scratch = Runtime<xpu>::scratch(region.size() * kSizeOf<G>, gradient.stream.ref, call);
    target.view.data = scratch.get();
  } else {
    target = gradient.open(at, region.size(), call);
  }
  const auto view = target.view.as_tensor<xpu, G>(formula.extents);
  target.adds ? Evaluator<xpu>::template store<true>(view, formula, call)
              : Evaluator<xpu>::store(view, formula, call);
  if (scratch == nullptr) return;
  const Share share{&gradient, at, &gradient.kernels, target.view};
  add_shares({&share, 1}, region, call);
}

/// `Backward` has `run(dy, y, operands, add)`, which calls `add(Constant<k>{}, gradient)` with a
/// function that gives the gradient of operand k; and `read`, which has bit 0 for y and then one
/// for each operand.
template <class xpu, int N, class T, class Backward, class... Operands>
class OperatorEntry final : public Entry {
 public:
  OperatorEntry(const Backward& rules, const Tensor<xpu, N, T>& y,
                const std::shared_ptr<Storage>& storage, const Operands&... operands)
      : rules_(rules), y_(y), views_(operands.view...) {
    if ((Backward::read & 1U) != 0) saved.push_back(storage);
    int k = 0;
    (keep(operands, k++), ...);
    inputs.first = mentions_;
  }

  void backward(std::uint64_t pass, const Call& call) override {
    const auto add = [&]<int k>(Constant<k> /*operand*/, const auto& gradient) {
      const auto& view = std::get<k>(views_);
      if (mention_of_[k] == nullptr || mention_of_[k]->gradient->wanted_by != pass) return;
      add_to_operand<xpu, compute_t<ValueOf<decltype(view)>>>(*mention_of_[k], view.shape(),
                                                              gradient(), call);
    };
    rules_.run(total_of<xpu, compute_t<T>>(*result, y_.shape()), y_, views_, add);
  }

 private:
  template <class Operand>
  void keep(const Operand& operand, int k) {
    if (((Backward::read >> (k + 1)) & 1U) != 0 && operand.storage != nullptr) {
      saved.push_back(operand.storage);
    }
    if (operand.mention.gradient == nullptr) return;
    mention_of_[k] = &(mentions_[inputs.size++] = operand.mention);
  }

  Backward rules_;
  Tensor<xpu, N, T> y_;
  std::tuple<decltype(Operands::view)...> views_;
  Mention mentions_[sizeof...(Operands)];
  const Mention* mention_of_[sizeof...(Operands)] = {};
};

/// The source of an operator's result, which has rank N and elements of type T.
template <class xpu, int N, class T, class Forward, class AllRules, class... E>
struct AppliedOperator {
  using Stored = T;
  static constexpr bool heeds_masks = false;
  template <class Operand>
  using StoredAs = decltype(stored_operand(std::declval<Recorder<xpu>&>(),
                                           std::declval<const Operand&>(), true));
  using Backward =
      typename RulesOf<AllRules>::template Backward<set_of(E::Node::has_variables...),
                                                    Tensor<xpu, N, compute_t<T>>, Tensor<xpu, N, T>,
                                                    decltype(StoredAs<E>::view)...>;

  Forward forward;
  AllRules rules;
  std::tuple<E...> operands;
  Shape<N> shape;
  StreamRef stream;
  const Producer* producer;

  template <bool kMasked>
  Value record(Recorder<xpu>& recorder, bool is_read) const {
    return run(recorder, is_read || (Backward::read & 1U) != 0, Indices<sizeof...(E)>{});
  }

  template <int... Ix>
  Value run(Recorder<xpu>& recorder, bool computes,
            std::integer_sequence<int, Ix...> /*each*/) const {
    // Braces keep the order, which is that of the entries.
    const std::tuple stored{stored_operand(recorder, std::get<Ix>(operands),
                                           ((Backward::read >> (Ix + 1)) & 1U) != 0)...};
    Value value = recorder.template new_value<T>(shape.size(), stream, computes);
    // With no memory, the view is there for its shape.
    const Tensor<xpu, N, T> y(
        computes ? pointer_at<T>(value.storage->address()) : pointer_at<T>(alignof(T)), shape,
        value.storage->stream.ref);
    if (computes)
      Evaluator<xpu>::store(y, as_expr(forward(std::get<Ix>(stored).view...)), recorder.call);
    recorder.add(std::make_unique<OperatorEntry<xpu, N, T, Backward, StoredAs<E>...>>(
                     Backward{RulesOf<AllRules>::callable(rules)}, y, value.storage,
                     std::get<Ix>(stored)...),
                 value);
    return value;
  }
};

/// The producer whose result a formula is, as it lies; or null.
template <class E>
const Producer* producer_shown_by(const E& formula) {
  if constexpr (std::is_same_v<typename E::Node, Leaf<ValueOf<E>>>) {
    Positions packed{0, Region::of(formula.extents).packed_strides()};
    for (index_t& stride : packed.strides.items) stride *= kSizeOf<ValueOf<E>>;
    if (positions_of(formula.slots[0]) == packed) return formula.slots[0].operand.producer;
  }
  return nullptr;
}

template <class Forward, class... Rule>
struct Differentiable {
  Call call;
  Forward forward;
  std::tuple<Rule...> rules;

  template <class... E>
  auto operator()(E&&... operands) const {
    return apply(Indices<sizeof...(E)>{}, checked_expr<true>(std::forward<E>(operands), call)...);
  }

  template <int... Ix, class... E>
  auto apply(std::integer_sequence<int, Ix...> /*each*/, const E&... operands) const {
    const auto values = as_expr(forward(detached(operands)...));
    constexpr bool kHasRules =
        (set_of(E::Node::has_variables...) >> RulesOf<std::tuple<Rule...>>::operands) == 0;
    static_assert(kHasRules, "gnomon: this operand can have no gradient: pass it through detach");
    if constexpr (kHasRules) {
      using xpu = CommonDevice<E...>;
      using T = ValueOf<decltype(values)>;
      using Source =
          AppliedOperator<xpu, decltype(values)::rank, T, Forward, std::tuple<Rule...>,
                          std::remove_cvref_t<decltype(in_precision_for<T>(operands))>...>;
      return tracked<xpu>(values,
                          std::make_shared<Source>(Source{forward,
                                                          rules,
                                                          {in_precision_for<T>(operands)...},
                                                          values.extents,
                                                          values.template first_stream<xpu>(),
                                                          producer_shown_by(values)}));
    } else {
      return values;
    }
  }
};

template <class Forward, class... Rule>
auto differentiable(const Call& call, const Forward& forward, const Rule&... rules) {
  return Differentiable<Forward, Rule...>{call, forward, {rules...}};
}

}  // namespace gnomon::detail
