#pragma once

#include <string>

#include <gnomon/graph.hpp>
#include <gnomon/linalg.hpp>

#include "support/tensors.hpp"

using namespace gnomon;
using namespace support;

namespace runtime_ops {

/// Runs until it is told to stop.
struct endless {
  GNOMON_XINLINE static void Map(index_t /*i*/) {
    while (!stop_requested()) {
    }
  }
};

struct add_to {
  template <class xpu>
  GNOMON_XINLINE static void Map(index_t i, Tensor<xpu, 1> y, float amount) {
    y[i] += amount;
  }
};

/// How a message names a line of the calling file.
inline std::string at_line(int line, SourceLocation here = SourceLocation::current()) {
  return std::string(here.file_name()) + ":" + std::to_string(line) + ": ";
}

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// What `body` throws.
template <class Failure, class Body>
Failure thrown_by(const Body& body) {
  try {
    body();
  } catch (const Failure& failure) {
    return failure;
  }
  throw std::logic_error("nothing was thrown");
}

}  // namespace runtime_ops

using namespace runtime_ops;
