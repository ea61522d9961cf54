// The naive kernels of the sweep's maps and gathers.
#include "sweep.hpp"

namespace sweep {
namespace {

struct Scaled : formula::Scaled {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return 3 * x(i, j) + b(i, j);
  }
};

struct Selected : formula::Selected {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return x(i, j) > b(i, j) ? x(i, j) - b(i, j) : b(i, j);
  }
};

struct Divided : formula::Divided {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return x(i, j) / 3 + x(i, j) / b(i, j);
  }
};

struct Exponential : formula::Exponential {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return x(i, j) * std::exp(b(i, j));
  }
};

struct Powers : formula::Powers {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return x(i, j) * x(i, j) + std::pow(x(i, j), b(i, j));
  }
};

struct Repeated : formula::Repeated {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    const auto e = std::tanh(x(i, j) + b(i, j));
    return e * e + e;
  }
};

struct Triangle : formula::Triangle {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return j <= i ? x(i, j) : b(i, j);
  }
};

struct TakenRows : formula::TakenRows {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* index) {
    return x(index[i], j) * b(i, j);
  }
};

struct TakenColumns : formula::TakenColumns {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* index) {
    return x(i, index[j]) + b(i, index[j]);
  }
};

struct Padded : formula::Padded {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    const int row = ::min(::max(i - 1, 0), static_cast<int>(x.rows) - 1);
    const int column = ::min(::max(j - 1, 0), static_cast<int>(x.columns) - 1);
    return 2 * (x(row, column) + b(row, column));
  }
};

struct Joined : formula::Joined {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    return j < x.columns ? x(i, j) : x(i, j - x.columns) + b(i, j - x.columns);
  }
};

struct Flattened : formula::Flattened {
  __device__ static auto element(auto x, auto b, int /*i*/, int j, const std::int32_t* /*index*/) {
    const auto columns = static_cast<int>(x.columns);
    return 2 * (x(j / columns, j % columns) + b(j / columns, j % columns));
  }
};

struct Pooled : formula::Pooled {
  __device__ static auto element(auto x, auto b, int i, int j, const std::int32_t* /*index*/) {
    const auto down = [&](index_t column) {
      return ::max(x(index_t{2} * i, column) + b(index_t{2} * i, column),
                   x(index_t{2} * i + 1, column) + b(index_t{2} * i + 1, column));
    };
    return (x.columns == 1 ? down(0) : ::max(down(index_t{2} * j), down(index_t{2} * j + 1))) + 1;
  }
};

}  // namespace

void run_maps() {
  run_floating<Scaled, Selected, Divided, Exponential, Powers, Repeated, Triangle>();
  run_floating<TakenRows, TakenColumns, Padded, Joined, Flattened, Pooled>();
  run_type<Scaled, double>("double");
  run_type<Scaled, std::uint8_t>("uint8");
}

}  // namespace sweep
