// Each case must fail to compile, with its comment as the error.

#include <Eigen/Core>
#include <gnomon/interop/dlpack.hpp>
#include <gnomon/interop/views.hpp>
#include <vector>

#include "dlpack_header.hpp"

using namespace gnomon;

void misuse([[maybe_unused]] TensorContainer<cpu, 1>& named) {
#if CASE == 1  // a view of this temporary would dangle
  (void)view_of(std::vector<float>(3));
#elif CASE == 2  // a view of this temporary would dangle
  (void)view_of(Eigen::MatrixXf(2, 2));
#elif CASE == 3  // view_of needs elements that lie in memory
  const Eigen::MatrixXf matrix(2, 2);
  (void)view_of(matrix + matrix);
#elif CASE == 4  // view_of needs elements that lie in memory
  (void)view_of(named);
#elif CASE == 5  // to_dlpack must own the memory
  (void)to_dlpack<DLManagedTensor>(named);
#elif CASE == 6  // only a DLManagedTensorVersioned can say
  (void)to_dlpack<DLManagedTensor>(std::make_shared<Tensor<cpu, 1, const float>>(named));
#endif
}
