#pragma once

#include <memory>
#include <string>

#include <gnomon/autograd/operator_entry.hpp>
#include <gnomon/expr/view_members.hpp>

namespace gnomon {

template <class xpu, int N, class T>
class Variable;

namespace detail {

template <class xpu, int N, class T>
using VariableExpr = Expr<xpu, Shape<N>, T, Tracked<Leaf<T>, Value>>;

struct VariableAccess {
  /// A variable whose elements are those of `view`.
  template <class xpu, int N, class T>
  static Variable<xpu, N, T> of(const Tensor<xpu, N, T>& view, Value value) {
    Variable<xpu, N, T> variable;
    variable.point_at(view, std::move(value));
    return variable;
  }

  static const Value& value_of(const auto& variable, const Call& call) {
    variable.error.check(call);
    return *variable.node.source;
  }

  static std::weak_ptr<const std::string>& listing_of(const auto& variable) {
    return variable.listed_as_;
  }
};

}  // namespace detail

/// A shared handle to a value and its gradient, which any formula can read. Under a `Tape`, making
/// one of a formula of variables records that statement.
template <class xpu, int N, class T = float>
class Variable : public detail::VariableExpr<xpu, N, T> {
  static_assert(detail::kFloating<T> && !std::is_const_v<T>,
                "gnomon: a variable's elements must be float, double, float16 or bfloat16");

  using Base = detail::VariableExpr<xpu, N, T>;

  template <detail::Update kUpdate>
  struct Repointing : detail::Updating<kUpdate> {
    template <class E>
    static void store(Variable& variable, const E& source, SourceLocation caller) {
      variable.template repoint<kUpdate>(source, caller);
    }
  };

  template <detail::Update kUpdate>
  using RightSide = detail::RightSide<Variable, Repointing<kUpdate>>;

 public:
  /// Has no value until something is assigned to it.
  Variable() : Base({{}, {}, nullptr}) {
    for (auto& slot : this->slots.items) {
      slot.operand = {};
      slot.stride = {};
    }
    this->error = detail::DeferredError::unshaped();
  }

  /// Computes the formula into new memory. One with no variables gives a leaf.
  template <detail::ExpressionOrNumber E>
    requires(!std::is_same_v<E, Variable> && (Expression<E> || N == 0))
  Variable(const E& source, SourceLocation caller = SourceLocation::current())
      : Base({{}, {}, nullptr}) {
    static_assert(detail::kRankOf<E> == N,
                  "gnomon: wrong rank: a variable must have the rank of its formula");
    static_assert(detail::kOneOf<detail::DeviceOf<E>, xpu, detail::AnyDevice>,
                  "gnomon: mixed devices: use to_cpu or to_gpu");
    if constexpr (detail::kRankOf<E> == N &&
                  detail::kOneOf<detail::DeviceOf<E>, xpu, detail::AnyDevice>) {
      compute(detail::stored_expr<T>(source), {"Variable", caller});
    }
  }

  /// Another handle to the same value, which may be repointed even if this one is a parameter.
  Variable(const Variable& other) : Base(other) {}
  /// `other` keeps its value, so that no handle is ever empty.
  Variable(Variable&& other) noexcept
      // NOLINTNEXTLINE(performance-move-constructor-init)
      : Base(static_cast<const Base&>(other)), listed_as_(std::move(other.listed_as_)) {}
  ~Variable() = default;

  // This stands in for the copy assignment, so that every right side learns its line.
  Variable& operator=(const Variable&) && = delete;

  /// These repoint the handle. Other handles keep the old value.
  Variable& operator=(RightSide<detail::Update::write> source) & { return store(source); }
  Variable& operator+=(RightSide<detail::Update::add> source) & { return store(source); }
  Variable& operator-=(RightSide<detail::Update::subtract> source) & { return store(source); }
  Variable& operator*=(RightSide<detail::Update::multiply> source) & { return store(source); }
  Variable& operator/=(RightSide<detail::Update::divide> source) & { return store(source); }
  Variable& operator%=(RightSide<detail::Update::remainder> source) & { return store(source); }

  /// A plain view, which lasts while some handle has this value.
  Tensor<xpu, N, T> value(SourceLocation caller = SourceLocation::current()) const {
    const detail::Value& own = detail::VariableAccess::value_of(*this, {"value", caller});
    return detail::view_of_leaf<xpu>(
        detail::leaf_of<xpu>(this->node, this->slots.data(), this->extents, own));
  }

  /// Likewise. Each `backward` that lists the variable writes the same memory.
  Tensor<xpu, N, compute_t<T>> grad(SourceLocation caller = SourceLocation::current()) const {
    const detail::Call call{"grad", caller};
    const detail::Gradient& gradient = *detail::VariableAccess::value_of(*this, call).gradient;
    if (!gradient.is_kept) {
      call.fail<Error>("this variable has no gradient yet: list it in backward");
    }
    return {static_cast<compute_t<T>*>(gradient.kept.get()), this->extents, gradient.stream.ref};
  }

 private:
  friend detail::VariableAccess;

  template <class E>
  void compute(const E& formula, const detail::Call& call) {
    formula.error.check(call);
    detail::Journal* const journal = detail::Journal::current();
    if constexpr (detail::HasVariables<E>) {
      if (journal != nullptr) {
        detail::Recorder<xpu> recorder(*journal, call);
        const typename E::Formula& whole = formula;
        const detail::Value value = detail::record_formula<T, false>(recorder, whole, true);
        return point_at(detail::view_of<xpu, T>(*value.storage, formula.extents), value);
      }
    }
    // A parameter lives long, so it takes nothing from the cache that the steps share.
    const bool is_parameter = !detail::HasVariables<E> && journal == nullptr;
    const index_t size = formula.extents.size();
    const auto storage = detail::new_storage<xpu>(
        size * detail::kSizeOf<T>, formula.template first_stream<xpu>(), call,
        is_parameter ? detail::Runtime<xpu>::allocate : detail::Runtime<xpu>::scratch);
    const auto view = detail::view_of<xpu, T>(*storage, formula.extents);
    const detail::Recorded paused(nullptr);
    detail::Evaluator<xpu>::store(view, detail::detached(formula), call);
    point_at(view, {storage, detail::new_gradient<xpu, T>(size, storage->stream)});
  }

  void point_at(const Tensor<xpu, N, T>& view, detail::Value value) {
    value.gradient->is_named = true;
    Base::operator=(detail::tracked<xpu>(detail::as_expr(view),
                                         std::make_shared<detail::Value>(std::move(value))));
  }

  template <detail::Update kUpdate, class E>
  void repoint(const E& source, SourceLocation caller) {
    if (const auto name = listed_as_.lock()) {
      detail::Call{"assignment", caller}.fail<Error>(
          "\"", *name,
          "\" is listed in Parameters, which would keep its old value: assign to its value()");
    }
    using enum detail::Update;
    if constexpr (kUpdate == write && std::is_same_v<E, Variable>) {
      Base::operator=(source);
    } else if constexpr (kUpdate == write) {
      Base::operator=(Variable(source, caller));
    } else if constexpr (kUpdate == add) {
      Base::operator=(Variable(*this + source, caller));
    } else if constexpr (kUpdate == subtract) {
      Base::operator=(Variable(*this - source, caller));
    } else if constexpr (kUpdate == multiply) {
      Base::operator=(Variable(*this * source, caller));
    } else if constexpr (kUpdate == divide) {
      Base::operator=(Variable(*this / source, caller));
    } else {
      Base::operator=(Variable(*this % source, caller));
    }
  }

  template <class Source>
  Variable& store(const Source& source) {
    source.store_in(*this);
    return *this;
  }

  /// Its name in some `Parameters`, while those live.
  mutable std::weak_ptr<const std::string> listed_as_;
};

template <Expression E>
Variable(const E&, SourceLocation = {})
    -> Variable<detail::HomeOf<E>, detail::kRankOf<E>, detail::AsFloating<detail::ValueOf<E>>>;

}  // namespace gnomon
