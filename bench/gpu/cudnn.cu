// cuDNN's softmax and its gradient.
#include <cudnn.h>

#include <type_traits>

#include "job.hpp"

namespace bench {
namespace {

void check_cudnn(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw std::runtime_error(cudnnGetErrorString(status));
}

template <class Object>
std::shared_ptr<Object> created(cudnnStatus_t (*create)(Object**),
                                cudnnStatus_t (*destroy)(Object*)) {
  Object* object = nullptr;
  check_cudnn(create(&object));
  return {object, [destroy](Object* done) {
            check_release(destroy(done) == CUDNN_STATUS_SUCCESS, "a cudnnDestroy call");
          }};
}

constexpr float kOne = 1;
constexpr float kZero = 0;

}  // namespace

template <class T>
Contenders cudnn(const Job& job, Operands<T> on) {
  if (job.kind != Kind::softmax && job.kind != Kind::softmax_grad) return {};
  const auto handle = created(cudnnCreate, cudnnDestroy);
  const auto layout = created(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const auto type = std::is_same_v<T, float> ? CUDNN_DATA_FLOAT : CUDNN_DATA_HALF;
  check_cudnn(cudnnSetTensor4dDescriptor(layout.get(), CUDNN_TENSOR_NCHW, type, job.outer,
                                         job.length, job.inner, 1));
  const auto mode = job.inner == 1 ? CUDNN_SOFTMAX_MODE_INSTANCE : CUDNN_SOFTMAX_MODE_CHANNEL;
  const Run forward = [=] {
    check_cudnn(cudnnSoftmaxForward(handle.get(), CUDNN_SOFTMAX_ACCURATE, mode, &kOne, layout.get(),
                                    on.x, &kZero, layout.get(), on.y));
  };
  const Run backward = [=] {
    check_cudnn(cudnnSoftmaxBackward(handle.get(), CUDNN_SOFTMAX_ACCURATE, mode, &kOne,
                                     layout.get(), on.x, layout.get(), on.z, &kZero, layout.get(),
                                     on.y));
  };
  return {{"cuDNN", job.kind == Kind::softmax ? forward : backward}};
}

template Contenders cudnn(const Job&, Operands<float>);
template Contenders cudnn(const Job&, Operands<__half>);

}  // namespace bench
