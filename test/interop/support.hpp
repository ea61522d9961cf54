#pragma once

#include <gnomon/interop.hpp>

#include "support/tensors.hpp"

using namespace gnomon;
using namespace support;

namespace interop_support {

/// A tensor's or container's elements, moved without a kernel.
template <class xpu, int N, class T>
Values stored(const Tensor<xpu, N, T>& contiguous) {
  const auto count = static_cast<std::size_t>(contiguous.size());
  const auto elements = std::make_unique<std::remove_const_t<T>[]>(count);
  move_bytes<xpu>(elements.get(), contiguous.data(), count * sizeof(T));
  return {elements.get(), elements.get() + count};
}

struct read_range {
  template <class Iterator>
  GNOMON_XINLINE static void Map(index_t i, double* out, Iterator first) {
    out[i] = static_cast<double>(first[i]);
  }
};

/// What a kernel on `stream` reads through a range's iterator.
template <class xpu, class Range>
Values read_in_kernel(const Range& range, const Stream<xpu>& stream = Stream<xpu>(nullptr)) {
  const TensorContainer<xpu, 1, double> out(Shape{range.size()}, stream);
  Kernel<read_range, xpu>::Launch(stream, range.size(), out.data(), range.begin());
  stream.synchronize();
  return stored(out);
}

}  // namespace interop_support

using namespace interop_support;

#define CHECK_SAME(got, ...) BOOST_TEST(::support::difference(got, __VA_ARGS__) == "")
