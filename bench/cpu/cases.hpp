// What is measured: every job at every size and number of threads.
#pragma once

#include <string>
#include <vector>

#include "job.hpp"

namespace bench {

/// `base` and `tenfold` measure growth.
enum class Size { cache, large, odd, small, base, tenfold };

struct Case {
  std::string name;
  Size size;
  Job job;

  /// Such as "softmax 10/cache/1" and "transpose/large/all".
  [[nodiscard]] std::string id() const;
  /// The number of elements of the job's largest tensor.
  [[nodiscard]] Index elements() const;
};

/// The jobs have no pointers yet.
std::vector<Case> all_cases();

}  // namespace bench
