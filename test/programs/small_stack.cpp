// Assignments run on a thread with a stack of 64 KB, as a fibre or a server's worker may have.
#include <pthread.h>

#include <cmath>
#include <cstdio>

#include <gnomon/gnomon.hpp>

using namespace gnomon;

namespace {

#if defined(__SANITIZE_ADDRESS__)
// Each local variable then has a place of its own, with guard zones around it.
constexpr std::size_t kStackBytes = 256 << 10;
#else
constexpr std::size_t kStackBytes = 64 << 10;
#endif

bool is_right = true;

void expect(const char* name, double value, double wanted) {
  if (std::abs(value - wanted) < 1e-9) return;
  std::printf("%s gives %g instead of %g\n", name, value, wanted);
  is_right = false;
}

void* assign_formulas(void* /*unused*/) {
  const TensorContainer<cpu, 2, double> x(Shape{300, 300}, 2);
  const TensorContainer<cpu, 1, std::int32_t> picks(Shape{298}, 7);
  TensorContainer<cpu, 2, double> y(x.shape());
  y = x.transpose() + var(x, 0, keepdims);
  expect("a transpose and a variance", y[299][299], 2);
  y = pad(take(x + x, picks), {{1, 1}, {0, 0}}, {.mode = PadMode::edge}) + 1;
  expect("gathers in each other", y[299][299], 5);
  const auto images = x.reshape(Shape{1, 1, 300, 300});
  y.reshape(Shape{1, 1, 300, 300}) = pool(images + images, {3, 3}, {PoolType::max, 1, 1});
  expect("a pool", y[299][299], 4);
  return nullptr;
}

}  // namespace

int main() {
  pthread_attr_t attributes;
  pthread_t thread;
  if (pthread_attr_init(&attributes) != 0 ||
      pthread_attr_setstacksize(&attributes, kStackBytes) != 0 ||
      pthread_create(&thread, &attributes, assign_formulas, nullptr) != 0 ||
      pthread_join(thread, nullptr) != 0) {
    std::printf("no thread with a small stack could be started\n");
    return 1;
  }
  return is_right ? 0 : 1;
}
