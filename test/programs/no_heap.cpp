// Once a thread has its room for plans and tiles, fused formulas use no heap at all on the CPU.
#include <cstdio>
#include <cstdlib>
#include <new>

#include <gnomon/gnomon.hpp>

using namespace gnomon;

static int heap_calls = 0;

__attribute__((noinline)) void* operator new(std::size_t bytes) {
  ++heap_calls;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
__attribute__((noinline)) void operator delete(void* memory) noexcept { std::free(memory); }
__attribute__((noinline)) void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

__attribute__((noinline)) void* operator new(std::size_t bytes, std::align_val_t alignment) {
  ++heap_calls;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(alignment), bytes) == 0) return memory;
  throw std::bad_alloc();
}
__attribute__((noinline)) void operator delete(void* memory,
                                               std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

int main() {
  const TensorContainer<cpu, 2> x(Shape{8, 100}, 1);
  const TensorContainer<cpu, 1> bias(Shape{100}, 1);
  TensorContainer<cpu, 2> y(x.shape());
  TensorContainer<cpu, 1> r(Shape{8});
  const auto images = x.reshape(Shape{1, 1, 8, 100});
  TensorContainer<cpu, 4> pooled;
  for (int round = 0; round < 3; ++round) {
    if (round == 1) heap_calls = 0;
    y = relu(2 * x + bias);
    y = softmax(x * 2 + bias);
    r = sqrt(sum(x * x, 1));
    y = pad(x.slice(1, 0, 96) * 2, {{2, 2}}) + x;
    y = (x - mean(x, 1, keepdims)) * rsqrt(var(x, 1, keepdims) + 1e-5);
    pooled = pool(pool(images * 2, {2, 2}, {.stride = 1}), {2, 2}, {.stride = 1});
  }
  const int by_formulas = heap_calls;
  const auto owning = eval(x) + 1;
  std::printf("heap calls: %d by the formulas, %d by one that owns a temporary\n", by_formulas,
              heap_calls - by_formulas);
  return by_formulas == 0 && heap_calls > 0 ? 0 : 1;
}
