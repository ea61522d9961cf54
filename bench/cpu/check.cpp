#include "check.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace bench {
namespace {

Index size_of_y(const Case& checked) {
  const Job& job = checked.job;
  switch (job.kind) {
    case Kind::argmax:
      return 0;
    case Kind::sum_all:
      return 1;
    case Kind::row_sums:
      return job.rows;
    case Kind::column_sums:
      return job.columns;
    case Kind::channel_sums:
      return job.planes;
    case Kind::max_pool:
    case Kind::average_pool:
      return job.windows();
    case Kind::im2col:
    case Kind::pad:
    case Kind::roi_pool:
      return checked.elements();
    default:
      return job.size();
  }
}

/// The other kinds only move or add their inputs, which is exact for the benchmark's values.
bool rounds(Kind kind) {
  switch (kind) {
    case Kind::bias_gelu:
    case Kind::adam:
    case Kind::softmax:
    case Kind::softmax_grad:
    case Kind::middle_softmax:
    case Kind::middle_softmax_grad:
    case Kind::masked_softmax:
    case Kind::layer_norm:
    case Kind::average_pool:
      return true;
    default:
      return false;
  }
}

template <class T, class Agree>
std::string describe(const std::vector<T>& expected, std::span<T> actual, const Agree& agree) {
  const auto [wanted, found] = std::ranges::mismatch(expected, actual, agree);
  if (wanted == expected.end()) return {};
  std::ostringstream text;
  text.precision(9);
  text << "element " << wanted - expected.begin() << " is " << *found << ", not " << *wanted;
  return text.str();
}

/// Each generator has its own numbers, so their mean and variance are held to five standard errors.
std::string describe_moments(std::span<const float> values, double mean, double variance) {
  const auto count = static_cast<double>(values.size());
  double first = 0;
  double second = 0;
  for (const float value : values) {
    first += (value - mean) / count;
    second += (value - mean) * (value - mean) / count;
  }
  if (std::fabs(first) < 5 * std::sqrt(variance / count) &&
      std::fabs(second / variance - 1) < 5 * std::sqrt(2 / count)) {
    return {};
  }
  return "the mean is " + std::to_string(mean + first) + ", and the variance " +
         std::to_string(second);
}

}  // namespace

// Adam starts from values as small as its step, so that the step shows.
Check::Check(const Case& checked)
    : kind_(checked.job.kind),
      exact_(!rounds(checked.job.kind)),
      initial_(checked.job.kind == Kind::adam ? kRate : NAN) {
  const Job& job = checked.job;
  outputs_.emplace_back(job.y, size_of_y(checked));
  if (job.kind == Kind::adam) {
    outputs_.emplace_back(job.moment, job.size());
    outputs_.emplace_back(job.variance, job.size());
  }
  if (job.kind == Kind::argmax) indices_ = std::span(job.indices, job.rows);
  if (job.kind == Kind::roi_pool) indices_ = std::span(job.indices, checked.elements());
}

void Check::reset() const {
  for (const auto output : outputs_) std::ranges::fill(output, initial_);
  std::ranges::fill(indices_, -1);
}

std::string Check::mismatch() {
  if (kind_ == Kind::uniform) return describe_moments(outputs_[0], 0.5, 1.0 / 12);
  if (kind_ == Kind::normal) return describe_moments(outputs_[0], 0, 1);
  if (expected_.empty()) {
    for (const auto output : outputs_) expected_.emplace_back(output.begin(), output.end());
    expected_indices_.assign(indices_.begin(), indices_.end());
    return {};
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    // A result that cancels keeps the error of its terms, which are like the larger results.
    float largest = 0;
    for (const float value : expected_[i]) {
      largest = std::max(largest, std::fabs(value));
    }
    std::string text = describe(expected_[i], outputs_[i], [&](float wanted, float found) {
      return exact_ ? wanted == found
                    : std::fabs(wanted - found) <= 1e-4F * std::fabs(wanted) + 1e-5F * largest;
    });
    if (!text.empty()) return text;
  }
  return describe(expected_indices_, indices_, std::equal_to());
}

}  // namespace bench
