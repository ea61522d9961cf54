#pragma once

#include <gnomon/gnomon.hpp>

#include "job.hpp"

namespace bench {

/// A contiguous tensor over a job's memory. Inputs lose their `const`, as most users' have none.
template <class T, class... Extents>
auto view(const T* data, Extents... extents) {
  constexpr int kRank = sizeof...(Extents);
  return gnomon::Tensor<gnomon::cpu, kRank, T>(const_cast<T*>(data),
                                               gnomon::Shape<kRank>{extents...});
}

}  // namespace bench
