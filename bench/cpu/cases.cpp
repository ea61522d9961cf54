#include "cases.hpp"

#include <algorithm>
#include <utility>

#include "threads.hpp"

namespace bench {
namespace {

class Catalogue {
 public:
  Catalogue(std::vector<Case>& cases, Size size, Index elements, int threads)
      : cases_(cases), size_(size), elements_(elements), threads_(threads) {}

  void add_axpy() { add("axpy", {.kind = Kind::axpy, .columns = extent(elements_)}); }

  void add_growing() {
    add_axpy();
    add_matrix("row sums", Kind::row_sums, width());
    add_matrix("column sums", Kind::column_sums, width());
    add_matrix("softmax 1000", Kind::softmax, 1000);
    add_matrix("transpose", Kind::transpose, width());
  }

  void add_all() {
    if (size_ != Size::odd) add("copy", {.kind = Kind::copy, .columns = elements_});
    add_axpy();
    add_matrix("bias + GELU", Kind::bias_gelu, extent(1024));
    add("Adam step", {.kind = Kind::adam, .columns = extent(elements_)});
    add_reductions();
    add_softmaxes("softmax", Kind::softmax, Kind::middle_softmax);
    add_softmaxes("softmax grad", Kind::softmax_grad, Kind::middle_softmax_grad);
    add_matrix("masked softmax 512", Kind::masked_softmax, 512);
    add_matrix("layer norm 768", Kind::layer_norm, 768);
    add_pads("pad", Kind::pad);
    add_pads("pad grad", Kind::pad_grad);
    add_matrix("transpose", Kind::transpose, width());
    add("sequence mask", {.kind = Kind::sequence_mask,
                          .planes = extent(32),
                          .rows = count_of(32, 256),
                          .columns = extent(256)});
    add_matrix("SVM grad", Kind::svm_grad, extent(1000));
    add_windows("max pool 2x2", Kind::max_pool, kHalving);
    add_windows("max pool 3x3 by 2", Kind::max_pool, kOverlapping);
    add_windows("average pool 3x3 by 1", Kind::average_pool, kSliding);
    add_windows("im2col 3x3", Kind::im2col, kSliding);
    add_matrix("take rows", Kind::take_rows, extent(256));
    add("take elements", {.kind = Kind::take_elements, .columns = extent(elements_)});
    add("uniform", {.kind = Kind::uniform, .columns = extent(elements_)});
    add("normal", {.kind = Kind::normal, .columns = extent(elements_)});
    if (size_ != Size::large) return;
    for (const auto& [name, kind] :
         {std::pair("ROI pool", Kind::roi_pool), std::pair("ROI pool grad", Kind::roi_pool_grad)}) {
      add(name, {.kind = kind, .images = 2, .planes = 512, .rows = 38, .columns = 50});
    }
  }

 private:
  [[nodiscard]] Index extent(Index wanted) const {
    return size_ == Size::odd ? wanted | 1 : wanted;
  }

  /// How many parts of this shape make up the size.
  [[nodiscard]] Index count_of(Index rows, Index columns) const {
    return extent(elements_ / (rows * columns));
  }

  /// Of a roughly square matrix.
  [[nodiscard]] Index width() const {
    return size_ == Size::cache ? 256 : size_ == Size::odd ? 515 : 4096;
  }

  void add(const std::string& name, Job job) {
    job.threads = threads_;
    cases_.push_back({name, size_, job});
  }

  void add_matrix(const std::string& name, Kind kind, Index columns) {
    add(name, {.kind = kind, .rows = count_of(1, columns), .columns = columns});
  }

  void add_reductions() {
    add_matrix("sum of all", Kind::sum_all, width());
    add_matrix("row sums", Kind::row_sums, width());
    add_matrix("column sums", Kind::column_sums, width());
    const Index planes = extent(size_ == Size::large ? 256 : 32);
    const Index side = extent(size_ == Size::large ? 32 : 16);
    add("NCHW to C", {.kind = Kind::channel_sums,
                      .images = count_of(planes, side * side),
                      .planes = planes,
                      .rows = side,
                      .columns = side});
    add_matrix("row argmax", Kind::argmax, extent(1000));
  }

  void add_softmaxes(const std::string& name, Kind last, Kind middle) {
    for (const Index columns : {10, 128, 1000, 4096, 50257}) {
      add_matrix(name + " " + std::to_string(columns), last, columns);
    }
    add(name + " middle",
        {.kind = middle, .planes = count_of(64, 256), .rows = extent(64), .columns = extent(256)});
  }

  void add_pads(const std::string& name, Kind kind) {
    constexpr Index kSide = 56;
    const Index planes = count_of(kSide + 2 * kPad, kSide + 2 * kPad);
    for (const auto& [mode, border] :
         {std::pair(" constant", Border::constant), std::pair(" edge", Border::edge),
          std::pair(" reflect", Border::reflect), std::pair(" wrap", Border::wrap)}) {
      add(name + mode,
          {.kind = kind, .border = border, .planes = planes, .rows = kSide, .columns = kSide});
    }
  }

  void add_windows(const std::string& name, Kind kind, Window window) {
    const Index side = extent(56);
    const Index copies = kind == Kind::im2col ? window.kernel * window.kernel : 1;
    add(name, {.kind = kind,
               .window = window,
               .planes = count_of(copies, side * side),
               .rows = side,
               .columns = side});
  }

  std::vector<Case>& cases_;
  Size size_;
  Index elements_;
  int threads_;
};

}  // namespace

std::string Case::id() const {
  constexpr const char* kSizes[] = {"cache", "large", "odd", "small", "base", "tenfold"};
  return name + "/" + kSizes[static_cast<int>(size)] + (job.threads == 1 ? "/1" : "/all");
}

Index Case::elements() const {
  switch (job.kind) {
    case Kind::pad:
    case Kind::pad_grad:
      return job.planes * job.padded_rows() * job.padded_columns();
    case Kind::roi_pool:
    case Kind::roi_pool_grad:
      return std::max(job.size(), kRegions * job.planes * kBins * kBins);
    case Kind::im2col:
      return job.windows() * job.window.kernel * job.window.kernel;
    default:
      return job.size();
  }
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const int threads : {1, all_threads()}) {
    Catalogue(cases, Size::cache, 1 << 16, threads).add_all();
    Catalogue(cases, Size::large, 1 << 25, threads).add_all();
    Catalogue(cases, Size::odd, 1 << 18, threads).add_all();
    Catalogue(cases, Size::small, 16, threads).add_axpy();
    Catalogue(cases, Size::base, 1 << 24, threads).add_growing();
    Catalogue(cases, Size::tenfold, 10 << 24, threads).add_growing();
    if (all_threads() == 1) break;
  }
  return cases;
}

}  // namespace bench
