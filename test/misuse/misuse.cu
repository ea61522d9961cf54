// Each case must fail to compile, with the message after `//` on its line. Case 0 must compile.
// Before the message, `nvcc:` chooses that compiler, and `c++17:` that standard.
#include <tuple>

#include <gnomon/array.hpp>
#include <gnomon/autograd.hpp>
#include <gnomon/einsum.hpp>
#include <gnomon/gnomon.hpp>
#include <gnomon/layers.hpp>

using namespace gnomon;

struct host_only {
  float operator()(float x) const { return x; }
  static void Map(index_t i, float* y) { y[i] = 0; }
};

void misuse([[maybe_unused]] Tensor<cpu, 2> matrix, [[maybe_unused]] Tensor<cpu, 1> row,
            [[maybe_unused]] Tensor<cpu, 2, const float> fixed,
            [[maybe_unused]] Tensor<cpu, 2, int> counts, [[maybe_unused]] Tensor<gpu, 2> device) {
#if CASE == 0
  matrix = elementwise(host_only{}, fixed + row + counts);
  using std::max;
  matrix = max(fixed, fixed) + max(std::as_const(matrix), std::as_const(matrix));
#elif CASE == 1   // mixed devices
  matrix = matrix + device;
#elif CASE == 2   // mixed devices
  matrix = device * 2;
#elif CASE == 3   // wrong rank
  row = matrix * 2;
#elif CASE == 4   // const elements
  fixed = matrix * 2;
#elif CASE == 5   // use copy.*rebind
  matrix = matrix.transpose();
#elif CASE == 6   // use copy.*rebind
  matrix = fixed;
#elif CASE == 7   // needs cast<T>
  counts += matrix;
#elif CASE == 8   // needs cast<T>
  counts *= 0.5;
#elif CASE == 9   // file that nvcc compiles
  device = 1;
#elif CASE == 10  // more pad widths than axes
  row = pad(row, {{1, 1}, {1, 1}});
#elif CASE == 11  // labels must have one axis less
  const auto losses = svm_loss(matrix, counts);
#elif CASE == 12  // nvcc: __host__ function
  device = elementwise(host_only{}, device);
#elif CASE == 13  // nvcc: __host__ function
  Kernel<host_only, gpu>::Launch(nullptr, device.size(), device.data());
#elif CASE == 14  // file that nvcc compiles
  Kernel<host_only, gpu>::Launch(nullptr, device.size(), device.data());
#elif CASE == 15  // one index for each axis
  matrix(0) = 1;
#elif CASE == 16  // element type must be
  const TensorContainer<cpu, 1, long double> sizes(Shape{4});
#elif CASE == 17  // c++17: compile with -std=c..20
#elif CASE == 18  // file that nvcc compiles
  const TensorContainer<gpu, 2> ones(Shape{4, 4}, 1);
  ones *= sum(softmax(ones)).item();
#elif CASE == 19  // one value for each destination
  tie(matrix, row) = std::tuple(matrix * 2);
#elif CASE == 20  // wrong rank
  const TensorContainer<cpu, 1> doubled = matrix * 2;
#elif CASE == 21  // one extent for each axis
  const TensorContainer<cpu, 2> ones(Shape{4}, 1);
#elif CASE == 22  // file that nvcc compiles
  (void)memory_stats<gpu>();
#elif CASE == 23  // use a Variable, or detach
  matrix = Variable<cpu, 2>(matrix) * 2;
#elif CASE == 24  // this function has no gradient
  (void)elementwise(host_only{}, Variable<cpu, 2>(matrix));
#elif CASE == 25  // this operand can have no gradient
  (void)one_hot(Variable<cpu, 1>(row), 3);
#elif CASE == 26  // this operand can have no gradient
  (void)take(Variable<cpu, 2>(matrix), Variable<cpu, 1>(row));
#elif CASE == 27  // a loss of rank 0
  const Variable<cpu, 1> w = row;
  Tape().backward(w * w, w);
#elif CASE == 28  // the rank of its formula
  const Variable<cpu, 1> w = matrix;
#elif CASE == 29  // one destination for each input
  tie(matrix) = vjp([](auto a, auto b) { return a * b; }, matrix, matrix, row);
#elif CASE == 30  // the gain needs the last axes of x
  (void)rms_norm(row, matrix);
#elif CASE == 31  // conv needs x of
  (void)conv(matrix, matrix);
#elif CASE == 32  // for 0s and 1s, pass mask != 0
  (void)attention(matrix, matrix, matrix, counts);
#elif CASE == 33  // rope needs x of
  (void)rope(row);
#elif CASE == 34  // pass keepdims
  (void)mean(matrix, -1, true);
#elif CASE == 35  // for a number use maximum
  matrix = max(matrix, 0.5);
#elif CASE == 36  // std::tuple.max.x, 1., argmax
  tie(row, row) = max(matrix, 1);
#elif CASE == 37  // bitwise operators need integers
  (void)(matrix & counts);
#elif CASE == 38  // for a mask masked_select
  (void)matrix.at(matrix > 0);
#elif CASE == 39  // name the device first
  (void)tensor<float>({1, 2});
#elif CASE == 40  // write diff<n>
  (void)diff(matrix, 1);
#elif CASE == 41  // one label for each axis
  (void)einsum<"ij,jk">(matrix, row);
#elif CASE == 42  // a label that no operand has
  (void)einsum<"ij->k">(matrix);
#elif CASE == 43  // one list of labels for each operand
  (void)einsum<"ij,jk">(matrix);
#elif CASE == 44  // conv needs x of
  (void)conv(Tensor<cpu, 3>(), matrix);
#elif CASE == 45  // one extent for each spatial axis
  (void)im2col(matrix, {2, 2});
#endif
}
