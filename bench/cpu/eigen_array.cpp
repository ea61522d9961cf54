// Eigen's Array module. It is column-major, so each row of a job is a column here.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

#include "geometry.hpp"
#include "job.hpp"

namespace bench {
namespace {

using Eigen::ArrayXf;
using Eigen::ArrayXXf;

auto vector(const float* data, Index size) { return ArrayXf::Map(data, size); }
auto vector(float* data, Index size) { return ArrayXf::Map(data, size); }

template <class T>
auto plane(T* data, Index rows, Index columns, Index number) {
  return ArrayXXf::Map(data + number * rows * columns, columns, rows);
}

template <class T>
auto matrix(const Job& job, T* data, Index number = 0) {
  return plane(data, job.rows, job.columns, number);
}

void axpy(const Job& job) {
  const Index n = job.size();
  vector(job.y, n) = kAlpha * vector(job.x, n) + vector(job.z, n);
}

void bias_gelu(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) {
    const auto v = matrix(job, job.x).col(i) + vector(job.z, job.columns);
    matrix(job, job.y).col(i) = 0.5F * v * (1 + (v * kRootHalf).erf());
  }
}

void adam(const Job& job) {
  const auto g = vector(job.x, job.size());
  auto m = vector(job.moment, job.size());
  auto v = vector(job.variance, job.size());
  m = kBeta1 * m + (1 - kBeta1) * g;
  v = kBeta2 * v + (1 - kBeta2) * g.square();
  vector(job.y, job.size()) -= kRate * m / (v.sqrt() + kEpsilon);
}

void sum_all(const Job& job) { *job.y = vector(job.x, job.size()).sum(); }

void row_sums(const Job& job) {
  vector(job.y, job.rows) = matrix(job, job.x).colwise().sum().transpose();
}

// `rowwise().sum()` would walk across the storage order.
void column_sums(const Job& job) {
  const auto x = matrix(job, job.x);
  auto y = vector(job.y, job.columns);
  y = x.col(0);
  for (Index i = 1; i < job.rows; ++i) y += x.col(i);
}

void channel_sums(const Job& job) {
  auto y = vector(job.y, job.planes);
  y.setZero();
  for (Index n = 0; n < job.images; ++n) {
    y += plane(job.x, job.planes, job.rows * job.columns, n).colwise().sum().transpose();
  }
}

void argmax(const Job& job) {
  for (Index i = 0; i < job.rows; ++i) matrix(job, job.x).col(i).maxCoeff(job.indices + i);
}

void softmax(const Job& job) {
  const auto x = matrix(job, job.x);
  auto y = matrix(job, job.y);
  for (Index i = 0; i < job.rows; ++i) {
    y.col(i) = (x.col(i) - x.col(i).maxCoeff()).exp();
    y.col(i) *= 1 / y.col(i).sum();
  }
}

// Short rows would take most exponentials one at a time, so many rows share each call.
void short_softmax(const Job& job) {
  constexpr Index kGroup = 256;
  const auto x = matrix(job, job.x);
  auto y = matrix(job, job.y);
  for (Index first = 0; first < job.rows; first += kGroup) {
    const Index last = std::min(first + kGroup, job.rows);
    for (Index i = first; i < last; ++i) y.col(i) = x.col(i) - x.col(i).maxCoeff();
    auto group = vector(&y(0, first), (last - first) * job.columns);
    group = group.exp();
    for (Index i = first; i < last; ++i) y.col(i) *= 1 / y.col(i).sum();
  }
}

void masked_softmax(const Job& job) {
  // Eigen's exp(-inf) goes through subnormals, which are slow on some processors.
  constexpr float kFloor = -60;
  for (Index i = 0; i < job.rows; ++i) {
    auto y = vector(job.y + i * job.columns, job.columns);
    y = kScale * matrix(job, job.x).col(i) + vector(job.mask, job.columns);
    y = (y - y.maxCoeff()).max(kFloor).exp();
    y *= 1 / y.sum();
  }
}

void softmax_grad(const Job& job) {
  const auto x = matrix(job, job.x);
  const auto z = matrix(job, job.z);
  for (Index i = 0; i < job.rows; ++i) {
    matrix(job, job.y).col(i) = x.col(i) * (z.col(i) - (x.col(i) * z.col(i)).sum());
  }
}

void middle_softmax(const Job& job) {
  ArrayXf top(job.columns);
  ArrayXf total(job.columns);
  for (Index n = 0; n < job.planes; ++n) {
    const auto x = matrix(job, job.x, n);
    auto y = matrix(job, job.y, n);
    top = x.col(0);
    for (Index i = 1; i < job.rows; ++i) top = top.max(x.col(i));
    total.setZero();
    for (Index i = 0; i < job.rows; ++i) {
      y.col(i) = (x.col(i) - top).exp();
      total += y.col(i);
    }
    total = total.inverse();
    for (Index i = 0; i < job.rows; ++i) y.col(i) *= total;
  }
}

void middle_softmax_grad(const Job& job) {
  ArrayXf dot(job.columns);
  for (Index n = 0; n < job.planes; ++n) {
    const auto x = matrix(job, job.x, n);
    const auto z = matrix(job, job.z, n);
    dot.setZero();
    for (Index i = 0; i < job.rows; ++i) dot += x.col(i) * z.col(i);
    for (Index i = 0; i < job.rows; ++i) matrix(job, job.y, n).col(i) = x.col(i) * (z.col(i) - dot);
  }
}

void layer_norm(const Job& job) {
  const auto x = matrix(job, job.x);
  const auto gain = vector(job.z, job.columns);
  const auto bias = vector(job.bias, job.columns);
  for (Index i = 0; i < job.rows; ++i) {
    const float mean = x.col(i).mean();
    const float scale = 1 / std::sqrt((x.col(i) - mean).square().mean() + kEpsilon);
    matrix(job, job.y).col(i) = (x.col(i) - mean) * scale * gain + bias;
  }
}

void pad(const Job& job) {
  const auto down = echoes(job.border, job.rows);
  const auto across = echoes(job.border, job.columns);
  for (Index n = 0; n < job.planes; ++n) {
    auto y = plane(job.y, job.padded_rows(), job.padded_columns(), n);
    y.block(kPad, kPad, job.columns, job.rows) = matrix(job, job.x, n);
    if (job.border == Border::constant) {
      y.topRows<kPad>().setZero();
      y.bottomRows<kPad>().setZero();
      y.leftCols<kPad>().setZero();
      y.rightCols<kPad>().setZero();
    } else {
      for (const Echo& echo : across) y.row(echo.at) = y.row(echo.from + kPad);
      for (const Echo& echo : down) y.col(echo.at) = y.col(echo.from + kPad);
    }
  }
}

void pad_grad(const Job& job) {
  const auto down = echoes(job.border, job.rows);
  const auto across = echoes(job.border, job.columns);
  for (Index n = 0; n < job.planes; ++n) {
    const auto x = plane(job.x, job.padded_rows(), job.padded_columns(), n);
    auto y = matrix(job, job.y, n);
    y = x.block(kPad, kPad, job.columns, job.rows);
    if (job.border == Border::constant) continue;
    for (const Echo& echo : across) y.row(echo.from) += x.row(echo.at).segment(kPad, job.rows);
    for (const Echo& row : down) {
      y.col(row.from) += x.col(row.at).segment(kPad, job.columns);
      for (const Echo& echo : across) y(echo.from, row.from) += x(echo.at, row.at);
    }
  }
}

void transpose(const Job& job) {
  plane(job.y, job.columns, job.rows, 0) = matrix(job, job.x).transpose();
}

void sequence_mask(const Job& job) {
  for (Index step = 0; step < job.planes; ++step) {
    auto y = matrix(job, job.y, step);
    for (Index i = 0; i < job.rows; ++i) {
      if (step < job.labels[i]) {
        y.col(i) = matrix(job, job.x, step).col(i);
      } else {
        y.col(i).setZero();
      }
    }
  }
}

void svm_grad(const Job& job) {
  const auto x = matrix(job, job.x);
  auto y = matrix(job, job.y);
  for (Index i = 0; i < job.rows; ++i) {
    y.col(i) = 2 * (1 + x.col(i)).max(0.0F);
    y(job.labels[i], i) = -2 * std::max(1 - x(job.labels[i], i), 0.0F);
  }
}

void roi_pool(const Job& job) {
  Index out = 0;
  for (Index number = 0; number < kRegions; ++number) {
    const Region region = region_of(job, number);
    for (Index n = 0; n < job.planes; ++n) {
      const auto x = matrix(job, job.x, region.image * job.planes + n);
      for (const auto& [top, bottom] : region.rows) {
        for (const auto& [left, right] : region.columns) {
          Index row = 0;
          Index column = 0;
          job.y[out] = x.block(left, top, right - left, bottom - top).maxCoeff(&column, &row);
          job.indices[out++] = (top + row) * job.columns + left + column;
        }
      }
    }
  }
}

}  // namespace

Run with_eigen_array(const Job& job) {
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
      return run(job.columns < 32 ? short_softmax : softmax);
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
    case Kind::roi_pool:
      return run(roi_pool);
    default:
      return {};
  }
}

}  // namespace bench
