#pragma once

#include <vector>

#include "cases.hpp"
#include "result.hpp"

namespace bench {

/// Checks every contender of every case, and throws if two disagree. Then times them with Google
/// Benchmark, unless `check_only`.
Results measure(const std::vector<Case>& cases, bool check_only);

}  // namespace bench
