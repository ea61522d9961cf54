// The list of jobs, and what each must move.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "job.hpp"

namespace bench {

struct Size {
  std::string name;
  int elements;      ///< Of each job's input, roughly.
  bool odd;          ///< Pointers start one element in, and extents that no name fixes are odd.
  int roi_channels;  ///< 0 leaves ROI pooling out.
};

inline std::vector<Job> jobs_of(const Size& size) {
  std::vector<Job> jobs;
  const auto add = [&](const std::string& name, Kind kind, int length, int inner = 1) -> Job& {
    const int outer = size.elements / (length * inner);
    return jobs.emplace_back(Job{name, kind, size.odd ? outer | 1 : outer, length, inner});
  };
  const auto about = [&](int extent) { return size.odd ? extent - 1 : extent; };

  add("axpy", Kind::axpy, about(1024));
  add("bias + GELU", Kind::bias_gelu, about(1024));
  add("bias + relu", Kind::bias_relu, about(1024));
  add("Adam step", Kind::adam, about(1024));
  add("sum of all", Kind::sum_all, about(1024));
  add("row sums", Kind::row_sums, about(1024));
  add("column sums", Kind::column_sums, about(1024));
  add("NCHW to C", Kind::channel_sums, about(64), about(32) * about(32));
  add("row argmax", Kind::argmax, about(1024));
  for (const Kind kind : {Kind::softmax, Kind::softmax_grad}) {
    const std::string name = kind == Kind::softmax ? "softmax " : "softmax gradient ";
    for (const int length : {10, 128, 1000, 1024, 4096, 50257}) {
      add(name + std::to_string(length), kind, length);
    }
    add(name + "on a middle axis", kind, about(64), about(1024));
  }
  add("scaled and masked softmax 512", Kind::masked_softmax, 512);
  add("layer norm 768", Kind::layer_norm, 768);
  const std::pair<std::string, Border> borders[] = {{"constant", Border::constant},
                                                    {"edge", Border::edge},
                                                    {"reflect", Border::reflect},
                                                    {"wrap", Border::wrap}};
  for (const Kind kind : {Kind::pad, Kind::pad_grad}) {
    for (const auto& [name, border] : borders) {
      add(name + (kind == Kind::pad ? " pad" : " pad gradient"), kind, about(56), about(56))
          .border = border;
    }
  }
  add("transpose", Kind::transpose, about(1024));
  add("sequence mask", Kind::sequence_mask, about(64), about(256));
  add("SVM gradient", Kind::svm_grad, about(1000));
  add("max pool 2x2", Kind::max_pool, about(56), about(56));
  add("im2col 3x3", Kind::im2col, about(56), about(56)).outer /= 9;
  add("take rows", Kind::take, about(256));
  add("uniform", Kind::uniform, about(1024));
  add("normal", Kind::normal, about(1024));
  if (size.roi_channels > 0) {
    jobs.push_back({"ROI pooling", Kind::roi_pool, kImages * size.roi_channels, 38, 50});
    jobs.push_back(
        {"ROI pooling gradient", Kind::roi_pool_grad, kImages * size.roi_channels, 38, 50});
  }
  return jobs;
}

/// The elements that a job must read and write. Masked inputs count, though one could skip them.
struct Traffic {
  int elements;  ///< The larger of one input and one output.
  std::size_t read;
  std::size_t written;
  std::size_t indices = 0;  ///< Labels, lengths and argmaxes, of type `int`.

  std::size_t bytes(std::size_t element_bytes) const {
    return (read + written) * element_bytes + indices * sizeof(int);
  }
};

inline Traffic least_traffic(const Job& job) {
  const int size = job.size();
  const std::size_t n = size;
  const std::size_t outer = job.outer;
  const std::size_t length = job.length;
  const std::size_t padded = outer * (length + kPadWidth + kPadWidth) * (job.inner + 2 * kPadWidth);
  const std::size_t pooled = outer / kImages * kRegions * kBins * kBins;
  switch (job.kind) {
    case Kind::axpy:
    case Kind::softmax_grad:
      return {size, 2 * n, n};
    case Kind::bias_gelu:
    case Kind::bias_relu:
      return {size, n + length, n};
    case Kind::adam:
      return {size, 4 * n, 3 * n};
    case Kind::sum_all:
      return {size, n, 1};
    case Kind::row_sums:
      return {size, n, outer};
    case Kind::column_sums:
    case Kind::channel_sums:
      return {size, n, length};
    case Kind::argmax:
      return {size, n, 0, outer};
    case Kind::masked_softmax:
    case Kind::sequence_mask:
    case Kind::svm_grad:
    case Kind::take:
      return {size, n, n, outer};
    case Kind::max_pool:
      return {size, n, outer * (length / 2) * (job.inner / 2)};
    case Kind::im2col:
      return {9 * size, n, 9 * n};
    case Kind::uniform:
    case Kind::normal:
      return {size, 0, n};
    case Kind::pad:
      return {static_cast<int>(padded), n, padded};
    case Kind::pad_grad:
      return {static_cast<int>(padded), job.border == Border::constant ? n : padded, n};
    case Kind::roi_pool:
      return {static_cast<int>(pooled), n, pooled, pooled};
    case Kind::roi_pool_grad:
      return {static_cast<int>(pooled), pooled, n, pooled};
    default:
      return {size, n, n};
  }
}

}  // namespace bench
