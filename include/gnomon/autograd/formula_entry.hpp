#pragma once

#include <gnomon/autograd/backward_map.hpp>
#include <gnomon/autograd/recorded_terms.hpp>
#include <gnomon/autograd/row_value.hpp>
#include <gnomon/expr/reshape.hpp>

// The entries of a formula and of a reduction, whose backward passes are derived from their terms.
namespace gnomon::detail {

template <class xpu, class Term>
class TermEntry : public Entry {
 protected:
  /// Keeps every gradient, and of the values only what the backward pass reads.
  TermEntry(Term&& given, Recorder<xpu>& recorder) : term(std::move(given)) {
    std::shared_ptr<Storage> variables[Term::all_mentions];
    int count = 0;
    int numbers = 0;
    const auto take_mention = [&]<class Own>(Own& leaf, [[maybe_unused]] int number) {
      if constexpr (Own::mentions > 0) {
        const auto& kernels = gradient_kernels<xpu, typename Term::Widest, typename Own::Value>();
        mentions_[count] = {std::move(leaf.variable.gradient), leaf.at, &kernels, number};
        variables[count] = std::move(leaf.variable.storage);
        if constexpr (Own::is_saved) saved.push_back(variables[count]);
        ++count;
      }
    };
    for_each_leaf(term, take_mention, numbers);
    inputs = {mentions_, count};
    const auto save_constant = [&]<class Own>(Own& leaf, int /*number*/) {
      if constexpr (requires { leaf.source; }) {
        leaf.values = recorder.template computed<typename Own::Value>(leaf.source, saved);
      } else if constexpr (Own::mentions == 0 && Own::is_saved) {
        recorder.save(leaf.values, {variables, count}, saved);
      }
    };
    for_each_leaf(term, save_constant, numbers);
  }

  Term term;

 private:
  Mention mentions_[Term::all_mentions];
};

/// The gradient of an entry's result, as a tensor of some shape.
template <class xpu, class G, int N>
Tensor<xpu, N, G> total_of(const Gradient& gradient, const Shape<N>& shape) {
  return {static_cast<G*>(gradient.total), shape, gradient.stream.ref};
}

/// A formula that is stored in elements of type T. `kIsPart` says that it is not a whole
/// statement, so that a mask may be above it.
template <class xpu, int N, class T, bool kIsPart, class Term>
class FormulaEntry final : public TermEntry<xpu, Term> {
 public:
  FormulaEntry(Term&& given, const Shape<N>& shape, Recorder<xpu>& recorder)
      : FormulaEntry::TermEntry(std::move(given), recorder), shape_(shape) {}

  void forward(const Storage& storage, const Call& call) const {
    Evaluator<xpu>::store(view_of<xpu, T>(storage, shape_), this->term.formula(), call);
  }

  void backward(std::uint64_t pass, const Call& call) override {
    const auto dy = as_expr(total_of<xpu, compute_t<T>>(*this->result, shape_));
    run_backward_map<xpu, kIsPart>(this->term, this->inputs, dy, this->result.get(), {}, pass,
                                   call);
  }

 private:
  Shape<N> shape_;
};

/// The element type in which a `Tracked` node's values are in memory under a tape.
template <class Node>
constexpr auto stored_element() {
  if constexpr (std::is_same_v<typename Node::Source, Value>) {
    return typename decltype(Node::child)::Element{};
  } else {
    return typename Node::Source::Stored{};
  }
}

/// Records a formula, whose values are then contiguous elements of type T. If they are that already
/// there is nothing to add, except that a statement must not share a variable's memory.
template <class T, bool kIsPart, class xpu, class E>
Value record_formula(Recorder<xpu>& recorder, const E& formula, bool is_read) {
  using Node = typename E::Node;
  if constexpr (IsTracked<Node>) {
    if constexpr (std::is_same_v<decltype(stored_element<Node>()), T>) {
      Value value = recorder.template value_of<kIsPart>(*formula.node.source, is_read);
      const Gradient& gradient = *value.gradient;
      const bool has_storage = value.storage->bytes > 0 || !gradient.is_named;
      if ((kIsPart || !gradient.is_named) && has_storage &&
          positions_of(formula.slots[0]).are_whole(Region::of(formula.extents), gradient.size)) {
        return value;
      }
    }
  }
  return with_terms<false, kIsPart>(recorder, formula, is_read, [&]<class Term>(Term&& term) {
    auto entry = std::make_unique<FormulaEntry<xpu, E::rank, T, kIsPart, Term>>(
        std::forward<Term>(term), formula.extents, recorder);
    Value value = recorder.template new_value<T>(formula.extents.size(),
                                                 formula.template first_stream<xpu>(), is_read);
    if (is_read) entry->forward(*value.storage, recorder.call);
    recorder.add(std::move(entry), value);
    return value;
  });
}

/// The source of a formula that a tape stores as it is. Its positions serve any shape.
template <class E, class T>
struct StoredFormula {
  using Stored = T;
  static constexpr bool heeds_masks = false;
  static constexpr const Producer* producer = nullptr;

  E input;

  template <bool kMasked, class xpu>
  Value record(Recorder<xpu>& recorder, bool is_read) const {
    return record_formula<T, true>(recorder, input, is_read);
  }
};

template <class E, class AnyShape>
auto reshape_of_variables(const E& input, const AnyShape& shape, const Call& call) {
  return tracked<DeviceOf<E>>(
      reshape(detached(input), shape, call.caller),
      std::make_shared<StoredFormula<E, ValueOf<E>>>(StoredFormula<E, ValueOf<E>>{input}));
}

template <class xpu, class Reducer, int N, bool kMasked, class Term>
class ReductionEntry final : public TermEntry<xpu, Term> {
  using T = typename Reducer::Value;

 public:
  ReductionEntry(Term&& given, const Reducer& reducer, const Shape<N>& shape,
                 const AlongRows<N>& rows, Recorder<xpu>& recorder)
      : ReductionEntry::TermEntry(std::move(given), recorder),
        reducer_(reducer),
        shape_(shape),
        rows_(rows) {}

  template <class Over>
  void forward(const std::shared_ptr<Storage>& storage, const Over& over, const Call& call) {
    Evaluator<xpu>::store(view_of<xpu, T>(*storage, over.shape),
                          reduction_of<T>(reducer_, this->term.formula(), over), call);
    if constexpr (kReadsInput<Reducer, N>) this->saved.push_back(storage);
  }

  void backward(std::uint64_t pass, const Call& call) override {
    const Shape<N>& kept = rows_.over.shape;
    const auto seed = gradient_of_input(
        reducer_, row_values(total_of<xpu, T>(*this->result, kept), shape_),
        [&] { return row_values(view_of<xpu, T>(*this->saved.back(), kept), shape_); },
        [&] { return this->term.formula(); }, rows_);
    const auto swept = decltype(seed)::Node::reductions > 0 ? rows_.over.reduced : Array<bool, N>{};
    run_backward_map<xpu, kMasked>(this->term, this->inputs, seed, nullptr, swept, pass, call);
  }

 private:
  Reducer reducer_;
  Shape<N> shape_;
  AlongRows<N> rows_;
};

template <class Reducer, class E, class Over>
struct ReducedFormula {
  using Stored = typename Reducer::Value;
  static constexpr bool heeds_masks = true;
  static constexpr const Producer* producer = nullptr;

  Reducer reducer;
  E input;
  Over over;
  AlongRows<E::rank> rows;

  template <bool kMasked, class xpu>
  Value record(Recorder<xpu>& recorder, bool is_read) const {
    constexpr bool kReads = kReadsInput<Reducer, E::rank>;
    const bool computes = is_read || kReads;
    return with_terms<kReads, kMasked>(recorder, input, computes, [&]<class Term>(Term&& term) {
      auto entry = std::make_unique<ReductionEntry<xpu, Reducer, E::rank, kMasked, Term>>(
          std::forward<Term>(term), reducer, input.extents, rows, recorder);
      Value value = recorder.template new_value<Stored>(
          over.shape.size(), input.template first_stream<xpu>(), computes);
      if (computes) entry->forward(value.storage, over, recorder.call);
      recorder.add(std::move(entry), value);
      return value;
    });
  }
};

template <class Reducer>
inline constexpr bool kComparesInput = kOneOf<Reducer, Fold<typename Reducer::Value, op::Maximum>,
                                              Fold<typename Reducer::Value, op::Minimum>>;

template <class T, class Reducer, class E, class Over>
auto reduction_of_variables(const Reducer& reducer, const E& input, const Over& over) {
  using xpu = DeviceOf<E>;
  using L = typename Reducer::Value;
  constexpr bool kHasRule =
      requires(const ExprOf<xpu, E::rank, L, Leaf<L>>& x, AlongRows<E::rank> rows) {
        gradient_of(reducer, x, x, x, rows);
      };
  static_assert(kHasRule, "gnomon: reduce has no gradient: use detach, or custom_gradient");
  if constexpr (!kHasRule) {
    return reduction_of<T>(reducer, detached(input), over);
  } else if constexpr (kComparesInput<Reducer> && !IsTracked<typename E::Node>) {
    // Computed again, its elements might round otherwise, and none would equal the result.
    const auto source = std::make_shared<StoredFormula<E, L>>(StoredFormula<E, L>{input});
    return reduction_of<T>(reducer, tracked<xpu>(detached(input), source), over);
  } else {
    using Source = ReducedFormula<Reducer, E, Over>;
    const auto rows = AlongRows<E::rank>::of(input.extents, over.reduced);
    return tracked<xpu>(reduction_of<T>(reducer, detached(input), over),
                        std::make_shared<Source>(Source{reducer, input, over, rows}));
  }
}

}  // namespace gnomon::detail
