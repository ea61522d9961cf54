#pragma once

#include <vector>

#include <gnomon/autograd/parameters.hpp>
#include <gnomon/runtime/interrupt_scope.hpp>

namespace gnomon {

struct BackwardOptions {
  /// Adds to each gradient, in place of replacing it.
  bool accumulate = false;
};

namespace detail {

/// A variable of rank 0, or a formula that becomes one. It learns the line of `backward`.
struct Loss {
  template <Expression E>
  Loss(const E& source, SourceLocation where = SourceLocation::current())
      : call{"backward", where} {
    static_assert(kRankOf<E> == 0,
                  "gnomon: wrong rank: backward needs a loss of rank 0, such as a sum");
    static_assert(HasVariables<E>, "gnomon: this loss has no variables, and so no gradient");
    if constexpr (kRankOf<E> == 0 && HasVariables<E>) {
      using Own = Variable<DeviceOf<E>, 0, ValueOf<E>>;
      if constexpr (std::is_same_v<E, Own>) {
        gradient = VariableAccess::value_of(source, call).gradient;
      } else {
        gradient = VariableAccess::value_of(Own(source, where), call).gradient;
      }
    }
  }

  Call call;
  std::shared_ptr<Gradient> gradient;
};

/// A variable or `Parameters` among the arguments of `backward`.
class Listed {
 public:
  template <class xpu, int N, class T>
  Listed(const Variable<xpu, N, T>& variable)
      : argument_(&variable),
        list_([](const void* own, std::vector<Gradient*>& all, const Call& call) {
          const auto& given = *static_cast<const Variable<xpu, N, T>*>(own);
          Gradient* const gradient = VariableAccess::value_of(given, call).gradient.get();
          all.push_back(gradient);
        }) {}

  template <class xpu>
  Listed(const Parameters<xpu>& parameters)
      : argument_(&parameters),
        list_([](const void* own, std::vector<Gradient*>& all, const Call&) {
          const auto& list = ParametersAccess::list_of(*static_cast<const Parameters<xpu>*>(own));
          all.reserve(all.size() + list.size());
          for (const auto& parameter : list) all.push_back(parameter.value.gradient.get());
        }) {}

  void append_to(std::vector<Gradient*>& all, const Call& call) const {
    list_(argument_, all, call);
  }

 private:
  const void* argument_;
  void (*list_)(const void* argument, std::vector<Gradient*>& all, const Call& call);
};

inline void run_backward(Journal& journal, const Loss& loss,
                         std::initializer_list<Listed> arguments, BackwardOptions options) {
  const Call& call = loss.call;
  Gradient& root = *loss.gradient;
  journal.check_recorded(root, call);
  std::vector<Gradient*> listed;
  for (const Listed& argument : arguments) argument.append_to(listed, call);
  const auto begin = [&] {
    for (Gradient* const gradient : listed) {
      if (!options.accumulate) {
        if (!gradient->is_kept) gradient->kept = gradient->allocate(call);
        gradient->total = gradient->kept.get();
        continue;
      }
      if (!gradient->is_kept && this_thread.recording != nullptr) {
        call.fail<Error>(
            "a captured backward can only accumulate in gradients that exist: list "
            "the variables in Parameters first");
      }
      gradient->keep_zeros(call);
    }
    root.kernels.fill(root.open({}, 1, call).view, 1, 1, call);
  };
  const auto end = [&] {
    // An accumulated gradient gets all of its sum, or none.
    const NoInterruptScope whole(call.caller);
    for (Gradient* const gradient : listed) {
      // It may be listed twice.
      if (!std::exchange(gradient->is_listed, false)) continue;
      const Strided kept = gradient->flat(gradient->kept.get());
      if (options.accumulate && gradient->has_shares) {
        gradient->kernels.add({kept, gradient->flat(gradient->total)}, {1, {{gradient->size}}},
                              call);
      } else if (!options.accumulate && !gradient->has_shares) {
        gradient->kernels.fill(kept, gradient->size, 0, call);
      }
      gradient->is_kept = true;
    }
  };
  journal.run_backward(root, {listed.data(), static_cast<int>(listed.size())}, call, begin, end);
}

/// Braced options cannot follow a deduced list, so each length of the list has an overload.
template <class AnyTape, class Positions>
class BackwardOf;

template <class AnyTape, int... Ix>
class BackwardOf<AnyTape, std::integer_sequence<int, Ix...>> {
 public:
  void backward(const Loss& loss, const ForEach<Listed, Ix>&... listed,
                BackwardOptions options = {}) {
    run_backward(static_cast<AnyTape&>(*this).journal_, loss, {listed...}, options);
  }
};

template <class AnyTape, int... kLength>
class BackwardOverloads : public BackwardOf<AnyTape, Indices<kLength>>... {
 public:
  using BackwardOf<AnyTape, Indices<kLength>>::backward...;

 private:
  friend AnyTape;
  BackwardOverloads() = default;
};

}  // namespace detail

/// Records the statements of this thread that make variables of variables, while it lives. Of
/// several tapes, the latest records.
class Tape : public detail::BackwardOverloads<Tape, 1, 2, 3, 4, 5, 6, 7, 8> {
 public:
  Tape() = default;

  /// `backward(loss, variables or Parameters..., options = {})` gives each listed variable the
  /// gradient of the loss. It frees the statements that the loss came from, and goes on recording.
  using BackwardOverloads::backward;

  template <std::convertible_to<detail::Listed>... Variables>
    requires(sizeof...(Variables) > 8)
  void backward(const detail::Loss& loss, const Variables&... listed) {
    detail::run_backward(journal_, loss, {listed...}, {});
  }

 private:
  template <class, class>
  friend class detail::BackwardOf;

  detail::Journal journal_;
};

}  // namespace gnomon
