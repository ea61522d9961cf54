// Plain loops in the order that suits the cache, left to the compiler to vectorise.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "geometry.hpp"
#include "job.hpp"
#include "threads.hpp"

namespace bench {
namespace {

template <class Body>
void for_each(const Job& job, Index count, const Body& body) {
  in_shares(job, count, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

/// Calls `body(row, x, y)` with the start of each row.
template <class Body>
void for_each_row(const Job& job, const Body& body) {
  for_each(job, job.rows,
           [&](Index i) { body(i, job.x + i * job.columns, job.y + i * job.columns); });
}

float sum(const float* x, Index count) { return std::reduce(x, x + count, 0.0F); }

void axpy(const Job& job) {
  for_each(job, job.columns, [&](Index i) { job.y[i] = kAlpha * job.x[i] + job.z[i]; });
}

void bias_gelu(const Job& job) {
  for_each_row(job, [&](Index, const float* x, float* y) {
    for (Index j = 0; j < job.columns; ++j) {
      const float v = x[j] + job.z[j];
      y[j] = 0.5F * v * (1 + std::erf(v * kRootHalf));
    }
  });
}

void adam(const Job& job) {
  for_each(job, job.size(), [&](Index i) {
    const float g = job.x[i];
    const float m = job.moment[i] = kBeta1 * job.moment[i] + (1 - kBeta1) * g;
    const float v = job.variance[i] = kBeta2 * job.variance[i] + (1 - kBeta2) * g * g;
    job.y[i] -= kRate * m / (std::sqrt(v) + kEpsilon);
  });
}

void sum_all(const Job& job) {
  *job.y = 0;
  in_shares(job, job.size(), [&](Index begin, Index end) {
    const float part = sum(job.x + begin, end - begin);
#pragma omp atomic
    *job.y += part;
  });
}

void row_sums(const Job& job) {
  for_each(job, job.rows, [&](Index i) { job.y[i] = sum(job.x + i * job.columns, job.columns); });
}

void column_sums(const Job& job) {
  in_shares(job, job.columns, [&](Index begin, Index end) {
    std::fill(job.y + begin, job.y + end, 0.0F);
    for (Index i = 0; i < job.rows; ++i) {
      for (Index j = begin; j < end; ++j) job.y[j] += job.x[i * job.columns + j];
    }
  });
}

void channel_sums(const Job& job) {
  const Index area = job.rows * job.columns;
  for_each(job, job.planes, [&](Index plane) {
    float total = 0;
    for (Index n = 0; n < job.images; ++n) {
      total += sum(job.x + (n * job.planes + plane) * area, area);
    }
    job.y[plane] = total;
  });
}

void argmax(const Job& job) {
  for_each_row(job, [&](Index i, const float* x, float*) {
    Index at = 0;
    float best = x[0];
    for (Index j = 1; j < job.columns; ++j) {
      if (x[j] > best) best = x[at = j];
    }
    job.indices[i] = at;
  });
}

void softmax_row(const float* x, float* y, Index count) {
  float top = x[0];
  for (Index j = 1; j < count; ++j) top = std::max(top, x[j]);
  float total = 0;
  for (Index j = 0; j < count; ++j) total += y[j] = std::exp(x[j] - top);
  const float scale = 1 / total;
  for (Index j = 0; j < count; ++j) y[j] *= scale;
}

void softmax(const Job& job) {
  for_each_row(job, [&](Index, const float* x, float* y) { softmax_row(x, y, job.columns); });
}

void masked_softmax(const Job& job) {
  for_each_row(job, [&](Index, const float* x, float* y) {
    for (Index j = 0; j < job.columns; ++j) y[j] = kScale * x[j] + job.mask[j];
    softmax_row(y, y, job.columns);
  });
}

void softmax_grad(const Job& job) {
  for_each_row(job, [&](Index i, const float* x, float* y) {
    const float* z = job.z + i * job.columns;
    const float dot = std::transform_reduce(x, x + job.columns, z, 0.0F);
    for (Index j = 0; j < job.columns; ++j) y[j] = x[j] * (z[j] - dot);
  });
}

/// Calls `body(offset, column)` on each element of a plane.
template <class Body>
void sweep(const Job& job, Index plane, const Body& body) {
  for (Index i = plane * job.rows; i < (plane + 1) * job.rows; ++i) {
    for (Index j = 0; j < job.columns; ++j) body(i * job.columns + j, j);
  }
}

void middle_softmax(const Job& job) {
  for_each(job, job.planes, [&](Index plane) {
    std::vector<float> top(job.columns, -INFINITY);
    std::vector<float> total(job.columns);
    sweep(job, plane, [&](Index i, Index j) { top[j] = std::max(top[j], job.x[i]); });
    sweep(job, plane,
          [&](Index i, Index j) { total[j] += job.y[i] = std::exp(job.x[i] - top[j]); });
    for (float& value : total) value = 1 / value;
    sweep(job, plane, [&](Index i, Index j) { job.y[i] *= total[j]; });
  });
}

void middle_softmax_grad(const Job& job) {
  for_each(job, job.planes, [&](Index plane) {
    std::vector<float> dot(job.columns);
    sweep(job, plane, [&](Index i, Index j) { dot[j] += job.x[i] * job.z[i]; });
    sweep(job, plane, [&](Index i, Index j) { job.y[i] = job.x[i] * (job.z[i] - dot[j]); });
  });
}

void layer_norm(const Job& job) {
  const auto count = static_cast<float>(job.columns);
  for_each_row(job, [&](Index, const float* x, float* y) {
    const float mean = sum(x, job.columns) / count;
    const float squares = std::transform_reduce(x, x + job.columns, 0.0F, std::plus(),
                                                [=](float v) { return (v - mean) * (v - mean); });
    const float scale = 1 / std::sqrt(squares / count + kEpsilon);
    for (Index j = 0; j < job.columns; ++j) y[j] = (x[j] - mean) * scale * job.z[j] + job.bias[j];
  });
}

void pad(const Job& job) {
  const bool constant = job.border == Border::constant;
  const auto down = echoes(job.border, job.rows);
  const auto across = echoes(job.border, job.columns);
  const Index width = job.padded_columns();
  for_each(job, job.planes, [&](Index plane) {
    float* out = job.y + plane * job.padded_rows() * width;
    for (Index i = 0; i < job.rows; ++i) {
      const float* x = job.x + (plane * job.rows + i) * job.columns;
      float* y = out + (i + kPad) * width;
      for (Index j = 0; j < job.columns; ++j) y[kPad + j] = x[j];
      for (const Echo& echo : across) y[echo.at] = constant ? 0 : x[echo.from];
    }
    for (const Echo& echo : down) {
      if (constant) {
        std::fill_n(out + echo.at * width, width, 0.0F);
      } else {
        std::copy_n(out + (echo.from + kPad) * width, width, out + echo.at * width);
      }
    }
  });
}

void pad_grad(const Job& job) {
  const bool constant = job.border == Border::constant;
  const auto down = echoes(job.border, job.rows);
  const auto across = echoes(job.border, job.columns);
  const Index width = job.padded_columns();
  for_each(job, job.planes, [&](Index plane) {
    const float* in = job.x + plane * job.padded_rows() * width;
    float* out = job.y + plane * job.rows * job.columns;
    for (Index i = 0; i < job.rows; ++i) {
      const float* x = in + (i + kPad) * width;
      float* y = out + i * job.columns;
      for (Index j = 0; j < job.columns; ++j) y[j] = x[kPad + j];
      if (constant) continue;
      for (const Echo& echo : across) y[echo.from] += x[echo.at];
    }
    if (constant) return;
    for (const Echo& row : down) {
      const float* x = in + row.at * width;
      float* y = out + row.from * job.columns;
      for (Index j = 0; j < job.columns; ++j) y[j] += x[kPad + j];
      for (const Echo& echo : across) y[echo.from] += x[echo.at];
    }
  });
}

void transpose(const Job& job) {
  constexpr Index kBand = 32;
  for_each(job, (job.rows + kBand - 1) / (kBand), [&](Index band) {
    const Index top = band * kBand;
    const Index bottom = std::min(top + kBand, job.rows);
    for (Index j = 0; j < job.columns; ++j) {
      for (Index i = top; i < bottom; ++i) job.y[j * job.rows + i] = job.x[i * job.columns + j];
    }
  });
}

void sequence_mask(const Job& job) {
  for_each(job, job.planes, [&](Index step) {
    for (Index i = 0; i < job.rows; ++i) {
      const Index offset = (step * job.rows + i) * job.columns;
      if (step < job.labels[i]) {
        std::copy_n(job.x + offset, job.columns, job.y + offset);
      } else {
        std::fill_n(job.y + offset, job.columns, 0.0F);
      }
    }
  });
}

void svm_grad(const Job& job) {
  for_each_row(job, [&](Index i, const float* x, float* y) {
    for (Index j = 0; j < job.columns; ++j) y[j] = std::max(2 + 2 * x[j], 0.0F);
    const Index label = job.labels[i];
    y[label] = -2 * std::max(1 - x[label], 0.0F);
  });
}

void roi_pool(const Job& job) {
  for_each(job, kRegions, [&](Index number) {
    const Region region = region_of(job, number);
    Index out = number * job.planes * kBins * kBins;
    for (Index plane = 0; plane < job.planes; ++plane) {
      const float* x = job.x + (region.image * job.planes + plane) * job.rows * job.columns;
      for (const Span& rows : region.rows) {
        for (const Span& columns : region.columns) {
          float best = -INFINITY;
          Index at = -1;
          for (Index i = rows.begin; i < rows.end; ++i) {
            for (Index j = columns.begin; j < columns.end; ++j) {
              const Index pixel = i * job.columns + j;
              at = x[pixel] > best ? pixel : at;
              best = std::max(best, x[pixel]);
            }
          }
          job.y[out] = best;
          job.indices[out++] = at;
        }
      }
    }
  });
}

void roi_pool_grad(const Job& job) {
  const Index area = job.rows * job.columns;
  for_each(job, job.planes, [&](Index plane) {
    const auto plane_of = [&](Index image) { return job.y + (image * job.planes + plane) * area; };
    for (Index image = 0; image < job.images; ++image) std::fill_n(plane_of(image), area, 0.0F);
    for (Index number = 0; number < kRegions; ++number) {
      float* y = plane_of(static_cast<Index>(job.regions[number * 5]));
      const Index first = (number * job.planes + plane) * kBins * kBins;
      for (Index i = first; i < first + kBins * kBins; ++i) {
        if (job.indices[i] >= 0) y[job.indices[i]] += job.x[i];
      }
    }
  });
}

}  // namespace

Run with_loops(const Job& job) {
  const auto run = [&](void (*loop)(const Job&)) -> Run { return [job, loop] { loop(job); }; };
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
    case Kind::roi_pool:
      return run(roi_pool);
    case Kind::roi_pool_grad:
      return run(roi_pool_grad);
    default:
      return {};
  }
}

}  // namespace bench
