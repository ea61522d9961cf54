// xtensor with xsimd. It vectorises an assignment best when nothing is broadcast, and a reduction
// only when it is immediate, so rows are taken one at a time.
#define XTENSOR_USE_XSIMD

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <xtensor/xadapt.hpp>
#include <xtensor/xmanipulation.hpp>
#include <xtensor/xmath.hpp>
#include <xtensor/xnoalias.hpp>
#include <xtensor/xsort.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>

#include "geometry.hpp"
#include "job.hpp"

namespace bench {
namespace {

using xt::noalias;
using xt::evaluation_strategy::immediate;

template <class T, class... Extents>
auto view(T* data, Extents... extents) {
  const std::array shape{static_cast<std::size_t>(extents)...};
  return xt::adapt(+data, static_cast<std::size_t>((extents * ...)), xt::no_ownership(), shape);
}

auto flat(const Job& job, auto* data) { return view(data, job.size()); }
auto matrix(const Job& job, auto* data) { return view(data, job.rows, job.columns); }
auto stack(const Job& job, auto* data) { return view(data, job.planes, job.rows, job.columns); }
auto padded(const Job& job, auto* data) {
  return view(data, job.planes, job.padded_rows(), job.padded_columns());
}
auto row(const Job& job, auto* data, Index i = 0) {
  return view(data + i * job.columns, job.columns);
}

void axpy(const Job& job) {
  noalias(flat(job, job.y)) = kAlpha * flat(job, job.x) + flat(job, job.z);
}

void bias_gelu(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) {
    auto y = row(job, job.y, i);
    noalias(y) = row(job, job.x, i) + row(job, job.z);
    noalias(y) = 0.5F * y * (1.0F + xt::erf(y * kRootHalf));
  }
}

void adam(const Job& job) {
  const auto g = flat(job, job.x);
  auto w = flat(job, job.y);
  auto m = flat(job, job.moment);
  auto v = flat(job, job.variance);
  noalias(m) = kBeta1 * m + (1 - kBeta1) * g;
  noalias(v) = kBeta2 * v + (1 - kBeta2) * g * g;
  noalias(w) = w - kRate * m / (xt::sqrt(v) + kEpsilon);
}

void sum_all(const Job& job) { *job.y = xt::sum(flat(job, job.x), immediate)(); }

void row_sums(const Job& job) {
  noalias(view(job.y, job.rows)) = xt::sum(matrix(job, job.x), {1}, immediate);
}

void column_sums(const Job& job) {
  noalias(row(job, job.y)) = xt::sum(matrix(job, job.x), {0}, immediate);
}

void channel_sums(const Job& job) {
  const auto x = view(job.x, job.images, job.planes, job.rows, job.columns);
  noalias(view(job.y, job.planes)) = xt::sum(x, {0, 2, 3}, immediate);
}

void argmax(const Job& job) {
  noalias(view(job.indices, job.rows)) = xt::argmax(matrix(job, job.x), 1);
}

void softmax_row(const Job& job, const float* input, Index i) {
  const auto x = row(job, input, i);
  auto y = row(job, job.y, i);
  noalias(y) = xt::exp(x - xt::amax(x, immediate)());
  noalias(y) = y * (1 / xt::sum(y, immediate)());
}

void softmax(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) softmax_row(job, job.x, i);
}

void masked_softmax(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) {
    noalias(row(job, job.y, i)) = kScale * row(job, job.x, i) + row(job, job.mask);
    softmax_row(job, job.y, i);
  }
}

void softmax_grad(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) {
    const auto x = row(job, job.x, i);
    auto y = row(job, job.y, i);
    noalias(y) = x * row(job, job.z, i);
    noalias(y) = y - x * xt::sum(y, immediate)();
  }
}

void middle_softmax(const Job& job) {
  for (Index first = 0; first < job.planes * job.rows; first += job.rows) {
    const Index last = first + job.rows;
    const auto top = xt::amax(matrix(job, job.x + first * job.columns), {0}, immediate);
    for (Index i = first; i < last; ++i) {
      noalias(row(job, job.y, i)) = xt::exp(row(job, job.x, i) - top);
    }
    const xt::xtensor<float, 1> scale =
        1.0F / xt::sum(matrix(job, job.y + first * job.columns), {0}, immediate);
    for (Index i = first; i < last; ++i) noalias(row(job, job.y, i)) = row(job, job.y, i) * scale;
  }
}

void middle_softmax_grad(const Job& job) {
  for (Index first = 0; first < job.planes * job.rows; first += job.rows) {
    const Index offset = first * job.columns;
    auto y = matrix(job, job.y + offset);
    noalias(y) = matrix(job, job.x + offset) * matrix(job, job.z + offset);
    const auto dot = xt::sum(y, {0}, immediate);
    for (Index i = first; i < first + job.rows; ++i) {
      noalias(row(job, job.y, i)) = row(job, job.y, i) - row(job, job.x, i) * dot;
    }
  }
}

void layer_norm(const Job& job) {
  const auto count = static_cast<float>(job.columns);
  for (Index i = 0; i < job.rows; ++i) {
    const auto x = row(job, job.x, i);
    auto y = row(job, job.y, i);
    const float mean = xt::sum(x, immediate)() / count;
    noalias(y) = (x - mean) * (x - mean);
    const float scale = 1 / std::sqrt(xt::sum(y, immediate)() / count + kEpsilon);
    noalias(y) = (x - mean) * scale * row(job, job.z) + row(job, job.bias);
  }
}

auto inner(Index extent) { return xt::range(kPad, kPad + extent); }

// Through views, because `xt::pad` allocates its result.
void pad(const Job& job) {
  auto y = padded(job, job.y);
  noalias(xt::view(y, xt::all(), inner(job.rows), inner(job.columns))) = stack(job, job.x);
  const auto set = [&](auto border, const auto& shown) {
    if (job.border == Border::constant) {
      border.fill(0.0F);
    } else {
      noalias(border) = shown;
    }
  };
  for (const Echo& echo : echoes(job.border, job.columns)) {
    set(xt::view(y, xt::all(), xt::all(), echo.at),
        xt::view(y, xt::all(), xt::all(), echo.from + kPad));
  }
  for (const Echo& echo : echoes(job.border, job.rows)) {
    set(xt::view(y, xt::all(), echo.at, xt::all()),
        xt::view(y, xt::all(), echo.from + kPad, xt::all()));
  }
}

void pad_grad(const Job& job) {
  const auto x = padded(job, job.x);
  auto y = stack(job, job.y);
  noalias(y) = xt::view(x, xt::all(), inner(job.rows), inner(job.columns));
  if (job.border == Border::constant) return;
  const auto across = echoes(job.border, job.columns);
  for (const Echo& echo : across) {
    noalias(xt::view(y, xt::all(), xt::all(), echo.from)) +=
        xt::view(x, xt::all(), inner(job.rows), echo.at);
  }
  for (const Echo& down : echoes(job.border, job.rows)) {
    noalias(xt::view(y, xt::all(), down.from, xt::all())) +=
        xt::view(x, xt::all(), down.at, inner(job.columns));
    for (const Echo& echo : across) {
      noalias(xt::view(y, xt::all(), down.from, echo.from)) +=
          xt::view(x, xt::all(), down.at, echo.at);
    }
  }
}

void transpose(const Job& job) {
  const auto x = matrix(job, job.x);
  noalias(view(job.y, job.columns, job.rows)) = xt::transpose(x);
}

void sequence_mask(const Job& job) {
  for (Index step = 0; step < job.planes; ++step) {
    for (Index i = 0; i < job.rows; ++i) {
      auto y = row(job, job.y, step * job.rows + i);
      if (step < job.labels[i]) {
        noalias(y) = row(job, job.x, step * job.rows + i);
      } else {
        y.fill(0.0F);
      }
    }
  }
}

void svm_grad(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) {
    const auto x = row(job, job.x, i);
    auto y = row(job, job.y, i);
    noalias(y) = 2.0F * xt::fmax(1.0F + x, 0.0F);
    y(job.labels[i]) = -2 * std::max(1 - x(job.labels[i]), 0.0F);
  }
}

}  // namespace

Run with_xtensor(const Job& job) {
  const auto run = [&](void (*work)(const Job&)) -> Run { return [job, work] { work(job); }; };
  switch (job.kind) {
    case Kind::axpy:
      return run(axpy);
    case Kind::bias_gelu:
      return run(bias_gelu);
    case Kind::adam:
      return run(adam);
    case Kind::sum_all:
      return run(sum_all);
    case Kind::row_sums:
      return run(row_sums);
    case Kind::column_sums:
      return run(column_sums);
    case Kind::channel_sums:
      return run(channel_sums);
    case Kind::argmax:
      return run(argmax);
    case Kind::softmax:
      return run(softmax);
    case Kind::softmax_grad:
      return run(softmax_grad);
    case Kind::middle_softmax:
      return run(middle_softmax);
    case Kind::middle_softmax_grad:
      return run(middle_softmax_grad);
    case Kind::masked_softmax:
      return run(masked_softmax);
    case Kind::layer_norm:
      return run(layer_norm);
    case Kind::pad:
      return run(pad);
    case Kind::pad_grad:
      return run(pad_grad);
    case Kind::transpose:
      return run(transpose);
    case Kind::sequence_mask:
      return run(sequence_mask);
    case Kind::svm_grad:
      return run(svm_grad);
    default:
      return {};
  }
}

}  // namespace bench
