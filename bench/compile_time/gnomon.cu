// Ten typical assignments, for the gpu under nvcc and for the cpu under any other compiler.
#include <gnomon/gnomon.hpp>

#if defined(__CUDACC__)
using xpu = gnomon::gpu;
#else
using xpu = gnomon::cpu;
#endif
using Scalar = gnomon::Tensor<xpu, 0>;
using Vector = gnomon::Tensor<xpu, 1>;
using Matrix = gnomon::Tensor<xpu, 2>;

void axpy(Matrix y, float a, Matrix x) { y += a * x; }

void bias_relu(Matrix y, Matrix x, Vector bias) { y = relu(x + bias); }

void gate(Matrix y, Matrix x, Matrix z) { y = sigmoid(x) * z; }

void momentum_step(Matrix w, Matrix velocity, Matrix gradient, float rate, float momentum) {
  w -= rate * (momentum * velocity + gradient);
}

void sum_of_all(Scalar y, Matrix x) { y = sum(x); }

void row_sums_of_squares(Vector y, Matrix x) { y = sum(square(x), 1); }

void column_means(Vector y, Matrix x) { y = mean(x, 0); }

void row_softmax(Matrix y, Matrix x) { y = softmax(x); }

void constant_pad(Matrix y, Matrix x) { y = pad(x, {{2, 2}, {2, 2}}); }

void transposed(Matrix y, Matrix x) { y = transpose(x); }
