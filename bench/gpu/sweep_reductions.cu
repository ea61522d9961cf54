// The naive kernels of the sweep's reductions.
#include "sweep.hpp"

namespace sweep {
namespace {

struct RowSums : formula::RowSums, ByRows {
  __device__ static void row(auto y, auto x, auto b, int i) {
    using Real = decltype(x(0, 0));
    const auto columns = static_cast<int>(x.columns);
    Real total = 0;
    for (int j = 0; j < columns; ++j) total += x(i, j) * b(i, j);
    y.set(i, 0, total);
  }
};

struct ColumnMaxima : formula::ColumnMaxima {
  __device__ static auto element(auto x, auto b, int /*i*/, int j, const std::int32_t* /*index*/) {
    auto top = x(0, j) + b(0, j);
    for (int k = 1; k < static_cast<int>(x.rows); ++k) top = ::max(top, x(k, j) + b(k, j));
    return top;
  }
};

struct MeanSquare : formula::MeanSquare, ByAtomics {
  __device__ static auto term(auto x, auto b, int i, int j) {
    return (x(i, j) - b(i, j)) * (x(i, j) - b(i, j));
  }
};

struct Normalised : formula::Normalised, ByRows {
  __device__ static void row(auto y, auto x, auto b, int i) {
    using Real = decltype(x(0, 0));
    const auto columns = static_cast<int>(x.columns);
    Real centre = 0;
    for (int j = 0; j < columns; ++j) centre += x(i, j);
    centre /= static_cast<Real>(columns);
    Real squares = 0;
    for (int j = 0; j < columns; ++j) squares += (x(i, j) - centre) * (x(i, j) - centre);
    const Real scale = ::rsqrt(squares / static_cast<Real>(columns) + 1);
    for (int j = 0; j < columns; ++j) y.set(i, j, (x(i, j) - centre) * scale * b(i, j));
  }
};

struct Softmax : formula::Softmax, ByRows {
  __device__ static void row(auto y, auto x, auto b, int i) {
    using Real = decltype(x(0, 0));
    const auto columns = static_cast<int>(x.columns);
    Real top = x(i, 0) + b(i, 0);
    for (int j = 1; j < columns; ++j) top = ::max(top, x(i, j) + b(i, j));
    Real total = 0;
    for (int j = 0; j < columns; ++j) total += std::exp(x(i, j) + b(i, j) - top);
    for (int j = 0; j < columns; ++j) {
      const Real s = std::exp(x(i, j) + b(i, j) - top) / total;
      y.set(i, j, s * (1 - s));
    }
  }
};

struct Nearest : formula::Nearest, ByRows {
  __device__ static void row(auto y, auto x, auto b, int i) {
    using Real = decltype(x(0, 0));
    const auto columns = static_cast<int>(x.columns);
    Real least = 0;
    for (int k = 0; k < kCentres; ++k) {
      Real total = 0;
      for (int j = 0; j < columns; ++j) {
        const Real gap = x(i, j) + b(i, j) - x(k, j);
        total += gap * gap;
      }
      least = k == 0 ? total : ::min(least, total);
    }
    y.set(i, 0, least);
  }
};

}  // namespace

void run_reductions() {
  run_floating<RowSums, ColumnMaxima, MeanSquare, Normalised, Softmax, Nearest>();
  run_type<RowSums, double>("double");
}

}  // namespace sweep
