// A program that knows nothing of the GNOMON_* variables, for check_environment.cmake to set them.
//   environment cpu|gpu [fault]    or    environment neither
#include <cstdio>
#include <limits>
#include <string_view>

#include <gnomon/graph.hpp>

using namespace gnomon;

namespace environment {

struct store_at {
  GNOMON_XINLINE static void Map(index_t /*i*/, float* y, index_t offset) { y[offset] = 1; }
};

/// Prints what a stage throws, after the line that it should name.
template <class Stage>
void attempt(const char* name, const Stage& stage,
             SourceLocation here = SourceLocation::current()) {
  try {
    stage();
  } catch (const Error& error) {
    std::printf("%s, %s: %s\n", name,
                error.where().line() == here.line() ? "its line" : "elsewhere", error.what());
  }
}

template <class xpu, class T>
void overflow() {
  const TensorContainer<xpu, 2, T> x(Shape{2, 3}, 1);
  const auto column = x.slice(1, 2, 3);
  attempt("infinity", [&] { column = -std::numeric_limits<double>::infinity(); });
}

template <class xpu>
void work(bool faults) {
  const TensorContainer<xpu, 1> y(Shape{4}, 0);
  if (faults) {
    using Store = Kernel<store_at, xpu>;
    attempt("fault", [&] { Store::Launch(nullptr, 1, y.data(), index_t{1} << 40); });
    return attempt("wait", [&] { y.stream().synchronize(); });
  }
  for (int i = 0; i < 5; ++i) y += 1;
  overflow<xpu, float>();
  overflow<xpu, double>();
  overflow<xpu, float16>();
  overflow<xpu, bfloat16>();
  attempt("nan", [&] { y.slice(0, 3, 4) += std::numeric_limits<double>::quiet_NaN(); });
  y = 0;
  Graph<xpu> graph([&] { y += 3e38; });
  attempt("first replay", [&] { graph.replay(); });
  attempt("second replay", [&] { graph.replay(); });
  y = 0;
}

#if defined(__CUDACC__)
int NVTX_API print_range(const char* name) { return std::printf("range %s\n", name); }

/// Stands in for a tool such as Nsight Systems.
int NVTX_API attach_to_nvtx(NvtxGetExportTableFunc_t exports) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(exports(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(print_range);
  return 1;
}
#endif

}  // namespace environment

using namespace environment;

int main(int argc, char** argv) {
  const std::string_view device = argc > 1 ? argv[1] : "";
  attempt("main", [&] {
    if (device == "cpu") work<cpu>(false);
#if defined(__CUDACC__)
    InitializeInjectionNvtx2_fnptr = attach_to_nvtx;
    if (device != "cpu") work<gpu>(argc > 2);
#endif
  });
  if (device != "neither") return 0;
  const TensorContainer<cpu, 1> y(Shape{1}, 5);
  y += 1;
  std::printf("cpu: %g\n", y.item());
}
