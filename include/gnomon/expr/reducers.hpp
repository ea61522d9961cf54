#pragma once

#include <gnomon/expr/elementwise.hpp>
#include <gnomon/expr/functions.hpp>

// A reducer turns a sweep of its input into a state (`reduce`), a sweep of the states of parts into
// one (`merge`), and a state into its outputs (`finish`). States and outputs are Tuples of packs.
//
// Its `gradient_of(reducer, dy, y, x, reduce)` is the formula of the gradient of its input x. All
// three have the shape of x, and so has `reduce(another reducer, formula)`.
namespace gnomon::detail {

struct Plus : op::Add {
  static constexpr bool is_sum = true;

  template <class T>
  GNOMON_DETAIL_INLINE static T identity() {
    return 0;
  }
};

struct Times : op::Multiply {
  template <class T>
  GNOMON_DETAIL_INLINE static T identity() {
    return 1;
  }
};

/// A maximum that passes over NaN, which takes one instruction.
struct LargestNumber {
  template <class T>
  GNOMON_DETAIL_INLINE static T identity() {
    return kBottom<T>;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& total, const P& value) const {
    return larger_number(total, value);
  }
};

/// A user's reducer, in mshadow's form.
template <class Reducer, class xpu>
struct UserJoin {
  GNOMON_DETAIL_MAY_CALL_HOST
  template <class T>
  GNOMON_DETAIL_INLINE static T identity() {
    T value{};
    Reducer::SetInitValue(value);
    return value;
  }

  template <class P>
  GNOMON_DETAIL_INLINE P operator()(const P& total, const P& value) const {
    using T = typename P::Value;
    return lanewise<T>(
        [](T a, T b) GNOMON_DETAIL_LAMBDA { return UserCall<xpu>::template reduce<Reducer>(a, b); },
        total, value);
  }
};

template <int Ix>
struct Field {
  template <class State>
  GNOMON_DETAIL_INLINE auto operator()(const State& state) const {
    return item<Ix>(state);
  }
};

template <class T, class Op>
struct Fold {
  using Value = T;
  using Fields = Tuple<T>;
  static constexpr int outputs = 1;
  static constexpr int passes = 1;
  static constexpr bool state_is_result = true;
  /// The field that has the plain sum of the input, or -1.
  static constexpr int total_field = std::is_same_v<Op, Plus> ? 0 : -1;

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto reduce(const Sweep& sweep) const {
    return tuple_of(sweep.template fold<Op>());
  }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto merge(const Sweep& parts) const {
    return tuple_of(parts.template fold<Op>(Field<0>{}));
  }

  template <class State>
  GNOMON_DETAIL_INLINE State finish(const State& state) const {
    return state;
  }

  static Fold<double, Op> in_double()
    requires AnyPrecision<Op>
  {
    return {};
  }
};

template <class T>
auto gradient_of(const Fold<T, Plus>& /*sum*/, const auto& dy, Unread /*y*/, Unread /*x*/,
                 const auto& /*reduce*/) {
  return dy;
}

/// The product of the other elements, with no division by 0.
template <class T>
auto gradient_of(const Fold<T, Times>& product, const auto& dy, Unread /*y*/,
                 const Expression auto& x, const auto& reduce) {
  const auto zeros = cast<T>(x == 0);
  const auto factors = x + zeros;
  return where(reduce(Fold<T, Plus>{}, zeros) == zeros, dy * (reduce(product, factors) / factors),
               0);
}

/// Equal extremes share it evenly.
template <class T, class Op>
  requires kOneOf<Op, op::Maximum, op::Minimum>
auto gradient_of(const Fold<T, Op>& /*extreme*/, const auto& dy, const Expression auto& y,
                 const Expression auto& x, const auto& reduce) {
  const auto is_chosen = x == y || gnomon::isnan(x);
  return where(is_chosen, dy / reduce(Fold<T, Plus>{}, cast<T>(is_chosen)), 0);
}

/// Its input, like its state, is a value and an index. The first NaN, or else the first best, wins.
template <class T, class Best>
struct ArgBest {
  using Value = index_t;
  using Fields = Tuple<T, index_t>;
  using Compared = T;
  using Order = Best;
  static constexpr int outputs = 1;
  static constexpr int passes = 2;

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto reduce(const Sweep& sweep) const {
    const auto best = sweep.template fold<Best>(Field<0>{});
    const auto index_if_best = [](const auto& entry, const auto& wanted) GNOMON_DETAIL_LAMBDA {
      const auto value = item<0>(entry);
      const auto index = item<1>(entry);
      // NOLINTNEXTLINE(misc-redundant-expression)
      return choose((value == wanted) | (value != value), index, decltype(index)(kTop<index_t>));
    };
    return tuple_of(best, sweep.template fold<op::Minimum, 10>(index_if_best, best));
  }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto merge(const Sweep& parts) const {
    return reduce(parts);
  }

  template <class State>
  GNOMON_DETAIL_INLINE auto finish(const State& state) const {
    return tuple_of(item<1>(state));
  }
};

/// Two passes. The state is a count, a sum, and the sum of squares about the mean.
template <class T>
struct Variance {
  using Value = T;
  using Fields = Tuple<T, T, T>;
  static constexpr int outputs = 1;
  static constexpr int passes = 2;
  static constexpr int total_field = 1;

  /// 1 / (n - ddof), or NaN.
  double exact_scale;
  T scale = static_cast<T>(exact_scale);

  Variance<double> in_double() const { return {exact_scale}; }
  bool operator==(const Variance& other) const { return exact_scale == other.exact_scale; }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto reduce(const Sweep& sweep) const {
    const auto total = sweep.template fold<Plus>();
    const decltype(total) count = static_cast<T>(sweep.count());
    const auto mean = total / count;
    const auto square_about = [](const auto& x, const auto& centre)
                                  GNOMON_DETAIL_LAMBDA { return (x - centre) * (x - centre); };
    return tuple_of(count, total, sweep.template fold<Plus>(square_about, mean));
  }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto merge(const Sweep& parts) const {
    const auto count = parts.template fold<Plus>(Field<0>{});
    const auto total = parts.template fold<Plus>(Field<1>{});
    const auto squares_about = [](const auto& part, const auto& centre) GNOMON_DETAIL_LAMBDA {
      const auto distance = item<1>(part) / item<0>(part) - centre;
      return item<2>(part) + item<0>(part) * distance * distance;
    };
    return tuple_of(count, total, parts.template fold<Plus>(squares_about, total / count));
  }

  template <class State>
  GNOMON_DETAIL_INLINE auto finish(const State& state) const {
    return tuple_of(item<2>(state) * scale);
  }
};

template <class T>
auto gradient_of(const Variance<T>& variance, const auto& dy, Unread /*y*/,
                 const Expression auto& x, const auto& reduce) {
  return dy * (2 * variance.scale) * (x - reduce(Fold<T, Plus>{}, x) / reduce.over.count);
}

/// `exp(gap * scale)` for a gap of at most 0. In `float` it goes through base 2, which adds an
/// error no larger than the rounding of the gap itself causes.
template <class P, class T>
GNOMON_DETAIL_INLINE P scaled_exp(const P& gap, T scale) {
  if constexpr (std::is_same_v<T, float>) {
    return exp2_of_negative(gap * (scale * 1.44269504F));
  } else {
    return exp_of_negative(gap * scale);
  }
}

/// The state is the largest number m, and the sum of `exp((x - m) * scale)`. A NaN reaches the sum.
/// Without `kExactAtInfinity`, which is slower, the sum means nothing where m is +inf.
template <class T, bool kExactAtInfinity, bool kKeeps = false>
struct SumOfExponentials {
  using Value = T;
  using Fields = Tuple<T, T>;
  static constexpr int passes = 2;
  static constexpr int cost = 16;
  static constexpr bool keeps_terms = kKeeps;

  T scale = 1;

  bool operator==(const SumOfExponentials& other) const { return scale == other.scale; }

  /// What to subtract: never an infinity, which would turn itself into NaN.
  template <class P>
  GNOMON_DETAIL_INLINE static P shift_for(const P& largest) {
    return choose(fabs(largest) == kInfinity<T>, P(0), largest);
  }

  template <class P>
  GNOMON_DETAIL_INLINE P term(const P& x, const P& shift) const {
    // The largest element must give exactly 0, though the maximum was taken of rounded products.
    const P gap = unfused_difference(x, shift);
    if constexpr (kExactAtInfinity) {
      return exp(gap * scale);
    } else {
      return scaled_exp(gap, scale);
    }
  }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto reduce(const Sweep& sweep) const {
    const auto largest = sweep.template fold<LargestNumber>();
    const auto of_element = [this](const auto& x, const auto& shift)
                                GNOMON_DETAIL_LAMBDA { return this->term(x, shift); };
    if constexpr (kKeeps) {
      return tuple_of(largest, sweep.template fold_and_keep<Plus>(of_element, shift_for(largest)));
    } else {
      return tuple_of(largest, sweep.template fold<Plus, 16>(of_element, shift_for(largest)));
    }
  }

  template <class Sweep>
  GNOMON_DETAIL_INLINE auto merge(const Sweep& parts) const {
    const auto largest = parts.template fold<LargestNumber>(Field<0>{});
    const auto of_part = [this](const auto& part, const auto& shift) GNOMON_DETAIL_LAMBDA {
      return item<1>(part) * this->term(item<0>(part), shift);
    };
    return tuple_of(largest, parts.template fold<Plus>(of_part, shift_for(largest)));
  }
};

template <class T>
struct LogSumExp : SumOfExponentials<T, true> {
  static constexpr int outputs = 1;

  static LogSumExp<double> in_double() { return {}; }

  template <class State>
  GNOMON_DETAIL_INLINE auto finish(const State& state) const {
    return tuple_of(log(item<1>(state)) + this->shift_for(item<0>(state)));
  }
};

template <class T>
auto gradient_of(const LogSumExp<T>& /*reducer*/, const auto& dy, const Expression auto& y,
                 const Expression auto& x, const auto& /*reduce*/) {
  return dy * gnomon::exp(x - y);
}

}  // namespace gnomon::detail
