// Each case must fail to compile, with the message after `//` on its line. Case 0 must compile.
#include <gnomon/gnomon.hpp>

using namespace gnomon;

struct host_only {
  float operator()(float x) const { return x; }
};

void misuse([[maybe_unused]] Tensor<cpu, 2> matrix, [[maybe_unused]] Tensor<cpu, 1> row,
            [[maybe_unused]] Tensor<cpu, 2, const float> fixed,
            [[maybe_unused]] Tensor<cpu, 2, int> counts, [[maybe_unused]] Tensor<gpu, 2> device) {
#if CASE == 0
  matrix = elementwise(host_only{}, fixed + row + counts);
#elif CASE == 1   // mixed devices
  (void)(matrix + device);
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
#elif CASE == 10  // wrong rank
  (void)pad(row, {{1, 1}, {1, 1}});
#elif CASE == 11  // wrong rank
  (void)svm_loss(matrix, counts);
#elif CASE == 12  // nvcc: __host__ function
  device = elementwise(host_only{}, device);
#endif
}
