// Times gnomon beside Eigen on one thread, after checking that they compute the same.
#include <benchmark/benchmark.h>

#include <Eigen/Core>
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unsupported/Eigen/CXX11/Tensor>
#include <vector>

#include <gnomon/gnomon.hpp>

#if defined(_OPENMP)
#include <omp.h>
#endif

using namespace gnomon;

namespace {

using Array = Eigen::Map<Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>,
                         Eigen::Aligned64>;
using Row = Eigen::Map<Eigen::Array<float, 1, Eigen::Dynamic>, Eigen::Aligned64>;
template <int N>
using EigenTensor = Eigen::TensorMap<Eigen::Tensor<float, N, Eigen::RowMajor>, Eigen::Aligned64>;

/// Every job reads and writes the same memory, so that none is favoured by where its data lies.
struct Buffers {
  static constexpr index_t kCapacity = 40000000;
  TensorContainer<cpu, 1> x = sin(arange<float>(kCapacity)) * 3;
  TensorContainer<cpu, 1> z = flip(x, 0) * 0.5;
  TensorContainer<cpu, 1> y{Shape{kCapacity}, 0};
};

struct Job {
  std::string name;
  index_t elements;
  index_t outputs;
  /// The first is gnomon.
  std::vector<std::pair<std::string, std::function<void()>>> contenders;
};

class Jobs {
 public:
  explicit Jobs(const Buffers& buffers)
      : x_(buffers.x.data()), z_(buffers.z.data()), y_(buffers.y.data()) {
    for (const index_t size : {index_t{1} << 16, index_t{1} << 25}) {
      suffix_ = size == 1 << 16 ? ", in cache" : ", beyond cache";
      add_maps(size / 1024, 1024);
      const index_t columns = size == 1 << 16 ? 256 : 4096;
      add_sums(size / columns, columns);
      for (const index_t width : {10, 128, 1000, 50257}) add_softmax(size / width, width);
      add_pads(size / 3136, 56, 2);
    }
  }

  std::vector<Job> list;

 private:
  template <int N>
  static Tensor<cpu, N> view(float* data, Shape<N> shape) {
    return {data, shape};
  }

  void add(const std::string& name, index_t elements, index_t outputs, std::function<void()> ours,
           std::function<void()> with_array, std::function<void()> with_tensor = {}) {
    Job& job = list.emplace_back(
        Job{name + suffix_, elements, outputs, {{"gnomon", ours}, {"Array", with_array}}});
    if (with_tensor) job.contenders.emplace_back("Tensor", with_tensor);
  }

  void add_maps(index_t rows, index_t columns) {
    const index_t n = rows * columns;
    const auto [x, z, y] = std::tuple(x_, z_, y_);
    const Shape shape{rows, columns};
    add(
        "a * x + z", n, n,
        [x = view(x, shape), z = view(z, shape), y = view(y, shape)] { y = 2.5F * x + z; },
        [=] { Row(y, n) = 2.5F * Row(x, n) + Row(z, n); },
        [=] { EigenTensor<1>(y, n) = 2.5F * EigenTensor<1>(x, n) + EigenTensor<1>(z, n); });
    add(
        "relu(x + bias)", n, n,
        [x = view(x, shape), bias = view(z, Shape{columns}), y = view(y, shape)] {
          y = relu(x + bias);
        },
        [=] {
          Array(y, rows, columns) = (Array(x, rows, columns).rowwise() + Row(z, columns)).max(0.0F);
        },
        [=] {
          const Eigen::array<index_t, 2> repeats{rows, 1};
          EigenTensor<2>(y, rows, columns) =
              (EigenTensor<2>(x, rows, columns) + EigenTensor<2>(z, 1, columns).broadcast(repeats))
                  .cwiseMax(0.0F);
        });
    add(
        "exp(x) * z", n, n,
        [x = view(x, shape), z = view(z, shape), y = view(y, shape)] { y = exp(x) * z; },
        [=] { Row(y, n) = Row(x, n).exp() * Row(z, n); },
        [=] { EigenTensor<1>(y, n) = EigenTensor<1>(x, n).exp() * EigenTensor<1>(z, n); });
  }

  void add_sums(index_t rows, index_t columns) {
    const index_t n = rows * columns;
    float* const x = x_;
    float* const y = y_;
    const auto input = view(x, Shape{rows, columns});
    add(
        "sum of all", n, 1, [input, y = view(y, Shape{})] { y = sum(input); },
        [=] { *y = Row(x, n).sum(); }, [=] { EigenTensor<0>{y} = EigenTensor<1>(x, n).sum(); });
    add(
        "row sums", n, rows, [input, y = view(y, Shape{rows})] { y = sum(input, 1); },
        [=] { Row(y, rows) = Array(x, rows, columns).rowwise().sum().transpose(); },
        [=] {
          EigenTensor<1>(y, rows) =
              EigenTensor<2>(x, rows, columns).sum(Eigen::IndexList<Eigen::type2index<1>>());
        });
    add(
        "column sums", n, columns, [input, y = view(y, Shape{columns})] { y = sum(input, 0); },
        [=] { Row(y, columns) = Array(x, rows, columns).colwise().sum(); },
        [=] {
          EigenTensor<1>(y, columns) =
              EigenTensor<2>(x, rows, columns).sum(Eigen::IndexList<Eigen::type2index<0>>());
        });
  }

  void add_softmax(index_t rows, index_t columns) {
    float* const x = x_;
    float* const y = y_;
    const Shape shape{rows, columns};
    add(
        "softmax " + std::to_string(columns), shape.size(), shape.size(),
        [x = view(x, shape), y = view(y, shape)] { y = softmax(x); },
        [=] {
          const Array in(x, rows, columns);
          Array out(y, rows, columns);
          for (index_t i = 0; i < rows; ++i) {
            out.row(i) = (in.row(i) - in.row(i).maxCoeff()).exp();
            out.row(i) *= 1 / out.row(i).sum();
          }
        });
  }

  void add_pads(index_t planes, index_t side, index_t width) {
    float* const x = x_;
    float* const y = y_;
    const index_t padded = side + 2 * width;
    const auto input = view(x, Shape{planes, side, side});
    const auto output = view(y, Shape{planes, padded, padded});
    const auto by_blocks = [=](bool reflect) {
      for (index_t plane = 0; plane < planes; ++plane) {
        Array all(y, planes * padded, padded);
        auto out = all.middleRows(plane * padded, padded);
        out.block(width, width, side, side) =
            Array(x, planes * side, side).middleRows(plane * side, side);
        if (reflect) {
          out.block(width, 0, side, width) =
              out.block(width, width + 1, side, width).rowwise().reverse();
          out.block(width, width + side, side, width) =
              out.block(width, side - 1, side, width).rowwise().reverse();
          out.topRows(width) = out.middleRows(width + 1, width).colwise().reverse();
          out.bottomRows(width) = out.middleRows(side - 1, width).colwise().reverse();
        } else {
          out.topRows(width).setZero();
          out.bottomRows(width).setZero();
          out.leftCols(width).setZero();
          out.rightCols(width).setZero();
        }
      }
    };
    add(
        "constant pad", output.size(), output.size(),
        [=] { output = pad(input, {{width, width}, {width, width}}); }, [=] { by_blocks(false); },
        [=] {
          const Eigen::array<std::pair<index_t, index_t>, 3> widths{
              {{0, 0}, {width, width}, {width, width}}};
          EigenTensor<3>(y, planes, padded, padded) =
              EigenTensor<3>(x, planes, side, side).pad(widths);
        });
    add(
        "reflect pad", output.size(), output.size(),
        [=] { output = pad(input, {{width, width}, {width, width}}, {.mode = PadMode::reflect}); },
        [=] { by_blocks(true); });
  }

  float* x_;
  float* z_;
  float* y_;
  std::string suffix_;
};

bool contenders_agree(const Job& job, float* y) {
  std::vector<float> ours;
  for (const auto& [name, run] : job.contenders) {
    std::fill_n(y, job.outputs, NAN);
    run();
    if (ours.empty()) ours.assign(y, y + job.outputs);
    // A sum's rounding error grows with its number of terms.
    const float slack = 1e-7F * static_cast<float>(job.elements) / static_cast<float>(job.outputs);
    const auto close = [&](float a, float b) {
      return std::fabs(a - b) <= 1e-4F * std::fabs(b) + 5 * slack;
    };
    if (!std::equal(ours.begin(), ours.end(), y, close)) {
      std::printf("%s: gnomon and %s disagree\n", job.name.c_str(), name.c_str());
      return false;
    }
  }
  return true;
}

/// Keeps each benchmark's median, in nanoseconds.
class Medians : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    PrintBasicContext(&GetErrorStream(), context);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name == "median") {
        times[run.run_name.function_name] = run.GetAdjustedRealTime();
      }
    }
  }

  std::map<std::string, double> times;
};

void print_table(const std::vector<Job>& jobs, const std::map<std::string, double>& times) {
  std::printf(
      "| Job | gnomon, ns an element | Eigen's best | Its module | Eigen / gnomon "
      "|\n|---|---|---|---|---|\n");
  for (const Job& job : jobs) {
    std::vector<std::pair<double, std::string>> measured;
    for (const auto& contender : job.contenders) {
      const auto found = times.find(job.name + "/" + contender.first);
      if (found != times.end()) {
        measured.emplace_back(found->second / static_cast<double>(job.elements), contender.first);
      }
    }
    if (measured.size() < job.contenders.size()) continue;
    const auto& [best, module] = *std::min_element(measured.begin() + 1, measured.end());
    std::printf("| %s | %.3f | %.3f | %s | %.2f |\n", job.name.c_str(), measured[0].first, best,
                module.c_str(), best / measured[0].first);
  }
}

}  // namespace

int main(int argc, char** argv) {
#if defined(_OPENMP)
  omp_set_num_threads(1);  // As Eigen's Array module has.
#endif
  std::string defaults[] = {"--benchmark_repetitions=9", "--benchmark_min_time=0.05",
                            "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> arguments{argv[0]};
  for (std::string& flag : defaults) arguments.push_back(flag.data());
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  const Buffers buffers;
  const Jobs jobs(buffers);
  for (const Job& job : jobs.list) {
    if (!contenders_agree(job, buffers.y.data())) return 1;
    for (const auto& contender : job.contenders) {
      benchmark::RegisterBenchmark((job.name + "/" + contender.first).c_str(),
                                   [&run = contender.second](benchmark::State& state) {
                                     for ([[maybe_unused]] auto iteration : state) run();
                                   });
    }
  }
  Medians medians;
  benchmark::RunSpecifiedBenchmarks(&medians);
  print_table(jobs.list, medians.times);
}
