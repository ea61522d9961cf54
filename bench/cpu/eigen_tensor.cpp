// Eigen's Tensor module: whole-tensor expressions, with reductions evaluated before a broadcast.
#define EIGEN_USE_THREADS

#include <cstdint>
#include <unsupported/Eigen/CXX11/Tensor>
#include <unsupported/Eigen/CXX11/ThreadPool>

#include "geometry.hpp"
#include "job.hpp"
#include "threads.hpp"

namespace bench {
namespace {

template <class T, class... Extents>
auto view(const T* data, Extents... extents) {
  using Tensor = Eigen::Tensor<T, sizeof...(Extents), Eigen::RowMajor>;
  return Eigen::TensorMap<const Tensor>(data, Eigen::DSizes<Index, sizeof...(Extents)>(extents...));
}

template <class T, class... Extents>
auto view(T* data, Extents... extents) {
  using Tensor = Eigen::Tensor<T, sizeof...(Extents), Eigen::RowMajor>;
  return Eigen::TensorMap<Tensor>(data, Eigen::DSizes<Index, sizeof...(Extents)>(extents...));
}

// Axes and ones that are known at compile time select Eigen's vectorised paths.
template <Index... kAxes>
using Axes = Eigen::IndexList<Eigen::type2index<kAxes>...>;
using One = Eigen::type2index<1>;

/// Repeats one value for each row along that row.
template <class E>
auto along_rows(const Job& job, const E& values) {
  Eigen::IndexList<Index, One> shape;
  Eigen::IndexList<One, Index> repeats;
  shape.set(0, job.rows);
  repeats.set(1, job.columns);
  return values.eval().reshape(shape).broadcast(repeats);
}

/// Repeats one row.
auto every_row(const Job& job, const float* row) {
  Eigen::IndexList<Index, One> repeats;
  repeats.set(0, job.rows);
  return view(row, Index{1}, job.columns).broadcast(repeats);
}

/// Repeats (planes, columns) along the axis between them.
template <class E>
auto along_middle(const Job& job, const E& values) {
  Eigen::IndexList<Index, One, Index> shape;
  Eigen::IndexList<One, Index, One> repeats;
  shape.set(0, job.planes);
  shape.set(2, job.columns);
  repeats.set(1, job.rows);
  return values.eval().reshape(shape).broadcast(repeats);
}

template <class Device>
class Formulas {
 public:
  Formulas(const Job& job, const Device& device) : job_(job), device_(device) {}

  void axpy() const { flat(job_.y).device(device_) = kAlpha * flat(job_.x) + flat(job_.z); }

  void bias_gelu() const {
    auto y = matrix(job_.y);
    const auto v = matrix(job_.x) + every_row(job_, job_.z);
    y.device(device_) = 0.5F * v * ((v * kRootHalf).erf() + 1.0F);
  }

  void adam() const {
    const auto g = flat(job_.x);
    auto m = flat(job_.moment);
    auto v = flat(job_.variance);
    m.device(device_) = kBeta1 * m + (1 - kBeta1) * g;
    v.device(device_) = kBeta2 * v + (1 - kBeta2) * g.square();
    flat(job_.y).device(device_) -= kRate * m / (v.sqrt() + kEpsilon);
  }

  void sum_all() const { view(job_.y).device(device_) = flat(job_.x).sum(); }

  void row_sums() const { view(job_.y, job_.rows).device(device_) = matrix(job_.x).sum(Axes<1>()); }

  void column_sums() const {
    view(job_.y, job_.columns).device(device_) = matrix(job_.x).sum(Axes<0>());
  }

  // In two steps, because only a reduction of the innermost or outermost axes is vectorised.
  void channel_sums() const {
    const auto x = view(job_.x, job_.images, job_.planes, job_.rows * job_.columns);
    view(job_.y, job_.planes).device(device_) = x.sum(Axes<2>()).eval().sum(Axes<0>());
  }

  void argmax() const { view(job_.indices, job_.rows).device(device_) = matrix(job_.x).argmax(1); }

  void softmax() const { softmax_of(job_.x); }

  void masked_softmax() const {
    matrix(job_.y).device(device_) = kScale * matrix(job_.x) + every_row(job_, job_.mask);
    softmax_of(job_.y);
  }

  void softmax_grad() const {
    const auto x = matrix(job_.x);
    const auto z = matrix(job_.z);
    matrix(job_.y).device(device_) = x * (z - along_rows(job_, (x * z).sum(Axes<1>())));
  }

  void middle_softmax() const {
    const auto x = stack(job_.x);
    auto y = stack(job_.y);
    y.device(device_) = (x - along_middle(job_, x.maximum(Axes<1>()))).exp();
    y.device(device_) = y * along_middle(job_, y.sum(Axes<1>()).inverse());
  }

  void middle_softmax_grad() const {
    const auto x = stack(job_.x);
    const auto z = stack(job_.z);
    stack(job_.y).device(device_) = x * (z - along_middle(job_, (x * z).sum(Axes<1>())));
  }

  void layer_norm() const {
    const auto x = matrix(job_.x);
    auto y = matrix(job_.y);
    y.device(device_) = x - along_rows(job_, x.mean(Axes<1>()));
    const auto scale = along_rows(job_, (y.square().mean(Axes<1>()) + kEpsilon).rsqrt());
    y.device(device_) = y * scale * every_row(job_, job_.z) + every_row(job_, job_.bias);
  }

  void pad() const {
    auto y = padded(job_.y);
    const Eigen::array<std::pair<Index, Index>, 3> widths{{{0, 0}, {kPad, kPad}, {kPad, kPad}}};
    y.device(device_) = stack(job_.x).pad(widths);
    if (job_.border == Border::constant) return;
    for (const Echo& echo : echoes(job_.border, job_.columns)) {
      y.chip(echo.at, 2).device(device_) = y.chip(echo.from + kPad, 2);
    }
    for (const Echo& echo : echoes(job_.border, job_.rows)) {
      y.chip(echo.at, 1).device(device_) = y.chip(echo.from + kPad, 1);
    }
  }

  void pad_grad() const {
    using Place = Eigen::DSizes<Index, 3>;
    const auto x = padded(job_.x);
    auto y = stack(job_.y);
    y.device(device_) = x.slice(Place(0, kPad, kPad), y.dimensions());
    if (job_.border == Border::constant) return;
    const auto add = [&](Echo row, Echo column, Index height, Index width) {
      const Place extents(job_.planes, height, width);
      y.slice(Place(0, row.from, column.from), extents).device(device_) +=
          x.slice(Place(0, row.at, column.at), extents);
    };
    const auto across = echoes(job_.border, job_.columns);
    for (const Echo& column : across) add({kPad, 0}, column, job_.rows, 1);
    for (const Echo& row : echoes(job_.border, job_.rows)) {
      add(row, {kPad, 0}, 1, job_.columns);
      for (const Echo& column : across) add(row, column, 1, 1);
    }
  }

  void transpose() const {
    view(job_.y, job_.columns, job_.rows).device(device_) =
        matrix(job_.x).shuffle(Eigen::array<int, 2>{1, 0});
  }

  void sequence_mask() const {
    const Index area = job_.rows * job_.columns;
    const auto lengths = view(job_.labels, job_.rows);
    for (std::int32_t step = 0; step < job_.planes; ++step) {
      matrix(job_.y + step * area).device(device_) =
          matrix(job_.x + step * area) * along_rows(job_, (lengths > step).template cast<float>());
    }
  }

  void svm_grad() const {
    const auto x = matrix(job_.x);
    auto y = matrix(job_.y);
    y.device(device_) = 2.0F * (x + 1.0F).cwiseMax(0.0F);
    for (Index i = 0; i < job_.rows; ++i) {
      const Index label = job_.labels[i];
      y(i, label) = -2 * std::max(1 - x(i, label), 0.0F);
    }
  }

 private:
  auto flat(auto* data) const { return view(data, job_.size()); }
  auto matrix(auto* data) const { return view(data, job_.rows, job_.columns); }
  auto stack(auto* data) const { return view(data, job_.planes, job_.rows, job_.columns); }
  auto padded(auto* data) const {
    return view(data, job_.planes, job_.padded_rows(), job_.padded_columns());
  }

  void softmax_of(const float* input) const {
    const auto x = matrix(input);
    auto y = matrix(job_.y);
    y.device(device_) = (x - along_rows(job_, x.maximum(Axes<1>()))).exp();
    y.device(device_) = y * along_rows(job_, y.sum(Axes<1>()).inverse());
  }

  Job job_;
  const Device& device_;
};

template <class Device>
Run on_device(const Job& job, const Device& device) {
  using F = Formulas<Device>;
  const auto run = [&](void (F::*work)() const) -> Run {
    return [formulas = F(job, device), work] { (formulas.*work)(); };
  };
  switch (job.kind) {
    case Kind::axpy:
      return run(&F::axpy);
    case Kind::bias_gelu:
      return run(&F::bias_gelu);
    case Kind::adam:
      return run(&F::adam);
    case Kind::sum_all:
      return run(&F::sum_all);
    case Kind::row_sums:
      return run(&F::row_sums);
    case Kind::column_sums:
      return run(&F::column_sums);
    case Kind::channel_sums:
      return run(&F::channel_sums);
    case Kind::argmax:
      return run(&F::argmax);
    case Kind::softmax:
      return run(&F::softmax);
    case Kind::softmax_grad:
      return run(&F::softmax_grad);
    case Kind::middle_softmax:
      return run(&F::middle_softmax);
    case Kind::middle_softmax_grad:
      return run(&F::middle_softmax_grad);
    case Kind::masked_softmax:
      return run(&F::masked_softmax);
    case Kind::layer_norm:
      return run(&F::layer_norm);
    case Kind::pad:
      return run(&F::pad);
    case Kind::pad_grad:
      return run(&F::pad_grad);
    case Kind::transpose:
      return run(&F::transpose);
    case Kind::sequence_mask:
      return run(&F::sequence_mask);
    case Kind::svm_grad:
      return run(&F::svm_grad);
    default:
      return {};
  }
}

}  // namespace

Run with_eigen_tensor(const Job& job) {
  static const Eigen::DefaultDevice one_thread;
  static Eigen::ThreadPool pool(all_threads());
  static const Eigen::ThreadPoolDevice every_thread(&pool, all_threads());
  return job.threads == 1 ? on_device(job, one_thread) : on_device(job, every_thread);
}

}  // namespace bench
