#pragma once

#include <gnomon/core/view_rules.hpp>
#include <gnomon/runtime/index_check.hpp>
#include <gnomon/simd/float_format.hpp>
#include <gnomon/simd/lanes.hpp>

// What CTC shares between the devices. n labels make n + 1 positions, each with two states: a
// blank, and then a label, which the last position lacks. All values are logs of probabilities.
namespace gnomon::detail {

/// Either is -1 if it was bad.
struct CtcLengths {
  index_t frames;
  index_t labels;
};

/// The rows of classes of a (T, B, C) tensor.
template <class T>
struct CtcRows {
  T* data = nullptr;
  index_t frame_stride = 0;
  index_t sequence_stride = 0;

  GNOMON_XINLINE T* row(index_t frame, index_t sequence) const {
    return data + frame * frame_stride + sequence * sequence_stride;
  }
};

/// The checked lengths and labels. A bad label is -1.
struct CtcTargets {
  CtcLengths* lengths;
  index_t* labels;
  index_t most_labels;

  GNOMON_XINLINE index_t positions() const { return most_labels + 1; }
  GNOMON_XINLINE index_t* labels_of(index_t sequence) const {
    return labels + sequence * most_labels;
  }
};

/// Null for a result that nobody wants.
template <class Real>
struct CtcResults {
  Real* loss = nullptr;
  index_t loss_stride = 1;
  CtcRows<Real> dx{};
  Real dx_scale = 1;
};

template <class Real>
struct CtcProblem : CtcResults<Real> {
  CtcRows<const Real> x;
  index_t frames;
  index_t sequences;
  index_t classes;
  index_t blank;
  CtcTargets targets;

  GNOMON_XINLINE bool wants_gradient() const { return this->dx.data != nullptr; }
  GNOMON_XINLINE void set_loss(index_t sequence, Real value) const {
    if (this->loss != nullptr) this->loss[sequence * this->loss_stride] = value;
  }
};

/// Fills in the `CtcTargets`, so that no other kernel depends on the types of labels and lengths.
template <class Labels, class InputLengths, class LabelLengths>
struct CtcCheck {
  static constexpr const char* name = "ctc_check";

  Labels labels;
  InputLengths input_lengths;
  LabelLengths label_lengths;
  CtcTargets targets;
  index_t frames;
  Bounds label_classes;
  FaultSlot faults;
  IndexSite label_site;
  IndexSite input_length_site;
  IndexSite label_length_site;

  template <class T>
  GNOMON_XINLINE index_t checked(T element, Bounds valid, const IndexSite& site,
                                 index_t place) const {
    const compute_t<T> given = element;
    index_t whole = 0;
    if (to_whole(given, whole) && whole >= valid.begin && whole < valid.end) return whole;
    record_fault(faults, site, given, place, valid.begin, valid.end);
    return -1;
  }

  /// One position of one sequence.
  GNOMON_XINLINE static void Map(index_t i, const CtcCheck& job) {
    const CtcTargets& targets = job.targets;
    const index_t sequence = i / targets.positions();
    const index_t position = i - sequence * targets.positions();
    const index_t count = job.checked(job.label_lengths(sequence), {0, targets.positions()},
                                      job.label_length_site, sequence);
    if (position < count) {
      targets.labels_of(sequence)[position] =
          job.checked(job.labels(sequence, position), job.label_classes, job.label_site,
                      sequence * targets.most_labels + position);
    } else if (position == targets.most_labels) {
      targets.lengths[sequence] = {job.checked(job.input_lengths(sequence), {0, job.frames + 1},
                                               job.input_length_site, sequence),
                                   count};
    }
  }
};

/// A maximum starts here, so that subtracting it from `-inf` gives no NaN.
template <class Real>
inline constexpr Real kLowestFinite = std::numeric_limits<Real>::lowest();

/// `exp(x)` for x <= 0, in the faster of the CPU's two forms.
template <class P>
GNOMON_XINLINE P probability_of(const P& x) {
  if constexpr (std::is_same_v<typename P::Value, float>) {
    return exp2_of_negative(x * 1.44269504F);
  } else {
    return exp_of_negative(x);
  }
}

/// `log(exp(a) + exp(b))`. A NaN in `a` goes on.
template <class Unit, class P>
GNOMON_XINLINE P log_of_sum(const P& a, const P& b) {
  using Real = typename P::Value;
  // Beyond this the lesser term is lost in rounding, and powers of it would be slow subnormals.
  const P negligible = sizeof(Real) == 4 ? Real{-20} : Real{-40};
  const P larger = choose(a < b, b, a);
  const P gap = -fabs(a - b);
  const P ratio = probability_of(larger_number(negligible, gap));
  P excess;
  if constexpr (std::is_same_v<typename Unit::Device, cpu>) {
    // For a ratio in [0, 1], `log1p` needs no exponent, no special cases and only one division.
    const auto halved = ratio > static_cast<Real>(0.41421356237309503);
    const P f = choose(halved, ratio * Real{0.5} - Real{0.5}, ratio);
    const P s = f / (f + Real{2});
    excess = s * (s * s * polynomial(s * s, FloatFormat<Real>::atanh_tail) + Real{2}) +
             choose(halved, P(static_cast<Real>(0.6931471805599453)), P(0));
  } else {
    excess = log1p(ratio);
  }
  return choose(gap > negligible, larger + excess, larger);
}

template <class P>
struct CtcStates {
  P blank;
  P label;
};

/// What reaches a position's states in the next frame, before that emits anything. The backward
/// pass is the same with frames and labels reversed. A label that may skip its blank has the
/// blank's sources besides itself, so the two share that sum.
template <class Unit, class P>
GNOMON_XINLINE CtcStates<P> arrivals(const CtcStates<P>& own, const P& previous_label,
                                     const typename P::Mask& may_skip) {
  const P blank = log_of_sum<Unit>(own.blank, previous_label);
  return {blank, log_of_sum<Unit>(own.label, choose(may_skip, blank, own.blank))};
}

}  // namespace gnomon::detail
