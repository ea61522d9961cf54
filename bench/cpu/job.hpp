// A job as plain data. No library is included here, so each contender compiles on its own.
#pragma once

#include <cstdint>
#include <functional>

namespace bench {

using Index = std::int64_t;

/// Unless it says otherwise, a job reads x and writes y, both of (rows, columns).
enum class Kind {
  copy,
  axpy,       ///< `kAlpha * x + z`
  bias_gelu,  ///< z is the bias.
  adam,       ///< Updates the weights y, `moment` and `variance` in place; x is the gradient.
  sum_all,
  row_sums,
  column_sums,
  channel_sums,         ///< (images, planes, rows, columns) to (planes)
  argmax,               ///< Writes `indices`, one for each row.
  softmax,              ///< Along each row.
  softmax_grad,         ///< x is the forward result and z its gradient.
  middle_softmax,       ///< Along the rows axis of (planes, rows, columns).
  middle_softmax_grad,  ///< Likewise.
  masked_softmax,       ///< Of `kScale * x + mask`, with one `mask` for all rows.
  layer_norm,           ///< z is the gain.
  pad,                  ///< x is (planes, rows, columns), and y is `kPad` wider on each side.
  pad_grad,             ///< The reverse: y is (planes, rows, columns).
  transpose,
  sequence_mask,  ///< (planes, rows, columns) is (time, batch, features); `labels` are the lengths.
  svm_grad,       ///< Of the squared hinge, with a margin of 1.
  roi_pool,       ///< Writes y and `indices`, both (kRegions, planes, kBins, kBins).
  roi_pool_grad,  ///< Reads x and `indices` of that shape.
  max_pool,       ///< Of (planes, rows, columns), by `window`.
  average_pool,   ///< Likewise. The pad counts.
  im2col,         ///< Likewise; y is (planes, kernel, kernel, windows, windows).
  take_rows,      ///< Row i of y is row `labels[i]` of x.
  take_elements,  ///< Likewise for the elements of a vector.
  uniform,        ///< Fills y from [0, 1).
  normal,
};

enum class Border { constant, edge, reflect, wrap };

inline constexpr float kAlpha = 2.5F;
inline constexpr float kScale = 0.125F;
inline constexpr float kEpsilon = 1e-5F;
inline constexpr float kRootHalf = 0.70710678F;
inline constexpr float kRate = 1e-3F;
inline constexpr float kBeta1 = 0.9F;
inline constexpr float kBeta2 = 0.999F;
inline constexpr Index kPad = 2;
inline constexpr Index kRegions = 128;
inline constexpr Index kBins = 7;
inline constexpr float kRegionScale = 1.0F / 16;

/// The same along rows and columns.
struct Window {
  Index kernel = 1;
  Index stride = 1;
  Index pad = 0;

  [[nodiscard]] constexpr Index count(Index extent) const {
    return (extent + 2 * pad - kernel) / stride + 1;
  }
  bool operator==(const Window&) const = default;
};

inline constexpr Window kHalving{2, 2, 0};
inline constexpr Window kOverlapping{3, 2, 1};
inline constexpr Window kSliding{3, 1, 1};

struct Job {
  Kind kind = Kind::copy;
  Border border = Border::constant;
  Window window{};
  Index images = 1;
  Index planes = 1;
  Index rows = 1;
  Index columns = 1;
  int threads = 1;

  const float* x = nullptr;
  const float* z = nullptr;
  const float* bias = nullptr;
  const float* mask = nullptr;
  const float* regions = nullptr;
  const std::int32_t* labels = nullptr;
  float* y = nullptr;
  float* moment = nullptr;
  float* variance = nullptr;
  Index* indices = nullptr;

  [[nodiscard]] Index size() const { return images * planes * rows * columns; }
  [[nodiscard]] Index windows() const {
    return planes * window.count(rows) * window.count(columns);
  }
  [[nodiscard]] Index padded_rows() const { return rows + 2 * kPad; }
  [[nodiscard]] Index padded_columns() const { return columns + 2 * kPad; }
};

/// Does a job once. It is empty where the contender cannot express the job.
using Run = std::function<void()>;

Run with_gnomon_maps(const Job& job);
Run with_gnomon_rows(const Job& job);
Run with_gnomon_regions(const Job& job);
Run with_gnomon_windows(const Job& job);
Run with_eigen_array(const Job& job);
Run with_eigen_tensor(const Job& job);
Run with_eigen_array_windows(const Job& job);
Run with_eigen_tensor_windows(const Job& job);
Run with_onednn(const Job& job);
Run with_xtensor(const Job& job);
Run with_loops(const Job& job);
Run with_window_loops(const Job& job);
Run with_memcpy(const Job& job);
Run with_streaming_stores(const Job& job);

}  // namespace bench
