#pragma once

#include <gnomon/plan/space.hpp>

namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// Decides whether `sum of step_i * x_i = target` has a solution with `0 <= x_i <= most_i`.
/// Two strided views share a byte exactly if such a sum does.
class BoundedSum {
 public:
  enum class Answer { no, yes, too_hard };

  __attribute__((noinline, cold)) void add(index_t step, index_t most) {
    if (step == 0 || most == 0) return;
    int place = 0;
    while (place < count_ && terms_[place].step > step) ++place;
    if (place < count_ && terms_[place].step == step) {
      terms_[place].most += most;
      return;
    }
    for (int i = count_++; i > place; --i) terms_[i] = terms_[i - 1];
    terms_[place] = {step, most};
  }

  __attribute__((noinline, cold)) Answer reaches(index_t target) {
    for (int i = count_ - 1; i >= 0; --i) {
      terms_[i].reach = terms_[i + 1].reach + terms_[i].step * terms_[i].most;
    }
    if (search(0, target)) return budget_ < 0 ? Answer::too_hard : Answer::yes;
    return Answer::no;
  }

 private:
  struct Term {
    index_t step = 0;
    index_t most = 0;
    /// The largest sum of this term and those after it.
    index_t reach = 0;
  };

  __attribute__((noinline, cold)) bool search(int i, index_t target) {
    if (target < 0 || target > terms_[i].reach) return false;
    if (i == count_ || --budget_ < 0) return true;
    const Term& term = terms_[i];
    for (index_t x = lesser(term.most, target / term.step);
         x >= 0 && target - x * term.step <= terms_[i + 1].reach; --x) {
      if (search(i + 1, target - x * term.step)) return true;
    }
    return false;
  }

  Array<Term, 2 * kMaxRank + 2> terms_{};
  int count_ = 0;
  int budget_ = 1000;
};

/// The bytes that one slot touches.
struct Footprint {
  const Space& space;
  const Extents& stride;
  index_t origin;
  int element_bytes;

  index_t low() const {
    index_t address = origin;
    for (int axis = 0; axis < space.rank; ++axis) {
      address += lesser<index_t>(stride[axis] * (space.extent[axis] - 1), 0);
    }
    return address;
  }

  /// Adds the terms, and returns the last byte's distance from `low()`.
  __attribute__((noinline, cold)) index_t add_to(BoundedSum& sum) const {
    index_t reach = element_bytes - 1;
    sum.add(1, reach);
    for (int axis = 0; axis < space.rank; ++axis) {
      const index_t most = greater<index_t>(space.extent[axis] - 1, 0);
      sum.add(magnitude(stride[axis]), most);
      reach += magnitude(stride[axis]) * most;
    }
    return reach;
  }

  /// Whether each position has the same element in both.
  bool coincides_with(const Footprint& other) const {
    bool same = origin == other.origin && element_bytes == other.element_bytes;
    for (int axis = 0; axis < space.rank; ++axis) same &= stride[axis] == other.stride[axis];
    return same;
  }

  __attribute__((noinline, cold)) bool may_overlap(const Footprint& other) const {
    BoundedSum sum;
    add_to(sum);
    const index_t last = other.low() + other.add_to(sum);
    return sum.reaches(last - low()) != BoundedSum::Answer::no;
  }
};

/// Whether two positions of a view are the same element.
inline bool repeats_an_element(int rank, const Extents& extent, const Extents& stride) {
  index_t reach = 0;
  bool nested = true;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (extent[axis] == 1) continue;
    nested &= magnitude(stride[axis]) > reach;
    reach += magnitude(stride[axis]) * (extent[axis] - 1);
  }
  // Otherwise look for a move that comes back: at least one step on its first axis, any on later
  // ones.
  for (int first = 0; !nested && first < rank; ++first) {
    if (extent[first] == 1) continue;
    BoundedSum sum;
    sum.add(magnitude(stride[first]), extent[first] - 2);
    index_t target = -magnitude(stride[first]);
    for (int axis = first + 1; axis < rank; ++axis) {
      sum.add(magnitude(stride[axis]), 2 * (extent[axis] - 1));
      target += magnitude(stride[axis]) * (extent[axis] - 1);
    }
    if (sum.reaches(target) == BoundedSum::Answer::yes) return true;
  }
  return false;
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
