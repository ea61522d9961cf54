// The assignments of gnomon.cu on Eigen's Tensor module.
#include <unsupported/Eigen/CXX11/Tensor>
#include <utility>

using Scalar = Eigen::TensorMap<Eigen::Tensor<float, 0, Eigen::RowMajor>>;
using Vector = Eigen::TensorMap<Eigen::Tensor<float, 1, Eigen::RowMajor>>;
using Matrix = Eigen::TensorMap<Eigen::Tensor<float, 2, Eigen::RowMajor>>;
using One = Eigen::array<Eigen::Index, 1>;
using Two = Eigen::array<Eigen::Index, 2>;

void axpy(Matrix y, float a, Matrix x) { y += a * x; }

void bias_relu(Matrix y, Matrix x, Vector bias) {
  y = (x + bias.reshape(Two{1, x.dimension(1)}).broadcast(Two{x.dimension(0), 1})).cwiseMax(0.0F);
}

void gate(Matrix y, Matrix x, Matrix z) { y = x.sigmoid() * z; }

void momentum_step(Matrix w, Matrix velocity, Matrix gradient, float rate, float momentum) {
  w -= rate * (momentum * velocity + gradient);
}

void sum_of_all(Scalar y, Matrix x) { y = x.sum(); }

void row_sums_of_squares(Vector y, Matrix x) { y = x.square().sum(One{1}); }

void column_means(Vector y, Matrix x) { y = x.mean(One{0}); }

void row_softmax(Matrix y, Matrix x) {
  const Two column{x.dimension(0), 1};
  const Two across{1, x.dimension(1)};
  y = (x - x.maximum(One{1}).eval().reshape(column).broadcast(across)).exp();
  y = y / y.sum(One{1}).eval().reshape(column).broadcast(across);
}

void constant_pad(Matrix y, Matrix x) {
  y = x.pad(Eigen::array<std::pair<int, int>, 2>{{{2, 2}, {2, 2}}});
}

void transposed(Matrix y, Matrix x) { y = x.shuffle(Two{1, 0}); }
