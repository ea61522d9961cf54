#include "library.hpp"

using namespace gnomon;

template <class xpu>
TensorContainer<xpu, 1> doubled(Tensor<xpu, 1> x, index_t size) {
  TensorContainer<xpu, 1> result(Shape{size});
  result = x * 2;
  return result;
}

template TensorContainer<cpu, 1> doubled(Tensor<cpu, 1>, index_t);
#if defined(__CUDACC__)
template TensorContainer<gpu, 1> doubled(Tensor<gpu, 1>, index_t);
#endif
