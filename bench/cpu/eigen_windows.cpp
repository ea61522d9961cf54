// Eigen's indexed views, image patches and random fills. Its arrays here are column-major.
#include <Eigen/Core>
#include <cstdint>
#include <unsupported/Eigen/CXX11/Tensor>

#include "job.hpp"

namespace bench {

Run with_eigen_array_windows(const Job& job) {
  using Eigen::ArrayXf;
  using Eigen::ArrayXXf;
  using Picks = Eigen::Array<std::int32_t, Eigen::Dynamic, 1>;
  switch (job.kind) {
    case Kind::take_rows:
      return [job] {
        ArrayXXf::Map(job.y, job.columns, job.rows) = ArrayXXf::Map(job.x, job.columns, job.rows)(
            Eigen::all, Picks::Map(job.labels, job.rows));
      };
    case Kind::take_elements:
      return [job] {
        ArrayXf::Map(job.y, job.columns) =
            ArrayXf::Map(job.x, job.columns)(Picks::Map(job.labels, job.columns));
      };
    case Kind::uniform:
      return [job] { ArrayXf::Map(job.y, job.columns) = ArrayXf::Random(job.columns) / 2 + 0.5F; };
    default:
      return {};
  }
}

Run with_eigen_tensor_windows(const Job& job) {
  using Vector = Eigen::TensorMap<Eigen::Tensor<float, 1>>;
  switch (job.kind) {
    case Kind::im2col:
      return [job] {
        const Index kernel = job.window.kernel;
        const Eigen::TensorMap<const Eigen::Tensor<float, 4>> x(job.x, 1, job.columns, job.rows,
                                                                job.planes);
        Eigen::TensorMap<Eigen::Tensor<float, 5>> y(job.y, 1, job.rows * job.columns, kernel,
                                                    kernel, job.planes);
        y = x.extract_image_patches(kernel, kernel).shuffle(Eigen::array<int, 5>{0, 3, 1, 2, 4});
      };
    case Kind::uniform:
      return [job] { Vector(job.y, job.columns).setRandom(); };
    case Kind::normal:
      return [job] {
        Vector(job.y, job.columns).setRandom<Eigen::internal::NormalRandomGenerator<float>>();
      };
    default:
      return {};
  }
}

}  // namespace bench
