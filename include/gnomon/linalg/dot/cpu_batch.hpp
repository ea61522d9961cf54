#pragma once

#include <gnomon/linalg/dot/cpu_serial.hpp>
#include <gnomon/runtime/settings.hpp>

namespace gnomon::detail {

/// Elements from one matrix of a batch to the next.
struct BatchSteps {
  index_t a;
  index_t b;
  index_t c;
};

template <class Real>
struct ProductBatch {
  HostProduct<Real> first;
  index_t count;
  BatchSteps steps;

  HostProduct<Real> operator[](index_t index) const {
    HostProduct<Real> product = first;
    product.a = first.a.moved(index * steps.a);
    product.b = first.b.moved(index * steps.b);
    product.c.data += index * steps.c;
    return product;
  }

  ProductBatch transposed() const {
    return {first.transposed(), count, {steps.b, steps.a, steps.c}};
  }

  /// Threads pay from some ten microseconds of work on. Reading an element takes as long as eight
  /// multiplications.
  index_t useful_threads() const {
    const auto rows = static_cast<double>(first.rows() + 8);
    const auto columns = static_cast<double>(first.columns() + 8);
    const double work = rows * columns * static_cast<double>(first.depth() * count);
    const double shares = work / 4 / static_cast<double>(thresholds.parallel_work);
    return static_cast<index_t>(clamped<double>(shares, 1, cpu_threads()));
  }
};

}  // namespace gnomon::detail
