// Plain loops for pooling, im2col and take. They are compiled for their window, and check no index.
#include <algorithm>
#include <cmath>

#include "job.hpp"
#include "threads.hpp"

namespace bench {
namespace {

template <Window kWindow, bool kMax>
void pool_row(const Job& job, const float* __restrict x, Index top, float* __restrict y) {
  const auto fold = [&](Index first_row, Index rows, Index left, Index columns) {
    const float* corner = x + first_row * job.columns + left;
    float total = kMax ? corner[0] : 0;
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) {
        const float value = corner[i * job.columns + j];
        total = kMax ? std::max(total, value) : total + value;
      }
    }
    return kMax ? total : total * (1.0F / (kWindow.kernel * kWindow.kernel));
  };
  const auto cut = [&](Index window) {
    const Index left = window * kWindow.stride - kWindow.pad;
    const Index row = std::max<Index>(top, 0);
    const Index column = std::max<Index>(left, 0);
    y[window] = fold(row, std::min(top + kWindow.kernel, job.rows) - row, column,
                     std::min(left + kWindow.kernel, job.columns) - column);
  };
  const Index whole = (job.columns + kWindow.pad - kWindow.kernel) / kWindow.stride + 1;
  Index window = 0;
  if (top >= 0 && top + kWindow.kernel <= job.rows) {
    for (; window < kWindow.pad; ++window) cut(window);
    for (; window < whole; ++window) {
      y[window] = fold(top, kWindow.kernel, window * kWindow.stride - kWindow.pad, kWindow.kernel);
    }
  }
  for (; window < kWindow.count(job.columns); ++window) cut(window);
}

template <Window kWindow, bool kMax>
void pool(const Job& job, Index begin, Index end) {
  const Index high = kWindow.count(job.rows);
  for (Index plane = begin; plane < end; ++plane) {
    for (Index row = 0; row < high; ++row) {
      pool_row<kWindow, kMax>(job, job.x + plane * job.rows * job.columns,
                              row * kWindow.stride - kWindow.pad,
                              job.y + (plane * high + row) * kWindow.count(job.columns));
    }
  }
}

/// Of `kSliding`, which keeps an image's extents.
void im2col(const Job& job, Index begin, Index end) {
  float* y = job.y + begin * 9 * job.rows * job.columns;
  for (Index plane = begin; plane < end; ++plane) {
    for (Index offset = 0; offset < 9; ++offset) {
      const Index across = offset % 3 - 1;
      for (Index row = offset / 3 - 1, last = row + job.rows; row < last; ++row, y += job.columns) {
        if (row < 0 || row >= job.rows) {
          std::fill_n(y, job.columns, 0.0F);
          continue;
        }
        y[0] = y[job.columns - 1] = 0;
        std::copy_n(job.x + (plane * job.rows + row) * job.columns + std::max<Index>(across, 0),
                    job.columns - std::abs(across), y + std::max<Index>(-across, 0));
      }
    }
  }
}

void take_rows(const Job& job, Index begin, Index end) {
  for (Index i = begin; i < end; ++i) {
    std::copy_n(job.x + job.labels[i] * job.columns, job.columns, job.y + i * job.columns);
  }
}

void take_elements(const Job& job, Index begin, Index end) {
  for (Index i = begin; i < end; ++i) job.y[i] = job.x[job.labels[i]];
}

}  // namespace

Run with_window_loops(const Job& job) {
  const auto run = [&](void (*loop)(const Job&, Index, Index), Index count) -> Run {
    return [=] { in_shares(job, count, [&](Index begin, Index end) { loop(job, begin, end); }); };
  };
  switch (job.kind) {
    case Kind::max_pool:
      return run(job.window == kHalving ? pool<kHalving, true> : pool<kOverlapping, true>,
                 job.planes);
    case Kind::average_pool:
      return run(pool<kSliding, false>, job.planes);
    case Kind::im2col:
      return run(im2col, job.planes);
    case Kind::take_rows:
      return run(take_rows, job.rows);
    case Kind::take_elements:
      return run(take_elements, job.columns);
    default:
      return {};
  }
}

}  // namespace bench
