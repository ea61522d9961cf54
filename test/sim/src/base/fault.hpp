#pragma once

#include <driver_types.h>

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gnomon_sim {

/// A mistake in work on a stream. It kills the context with `code`.
struct Fault : std::runtime_error {
  Fault(cudaError_t error, const std::string& report, unsigned at_lane = 0)
      : std::runtime_error(report), code(error), lane(at_lane) {}

  cudaError_t code;
  unsigned lane;
};

/// One piece of a message.
struct Text {
  // NOLINTBEGIN(google-explicit-constructor): pieces convert inside a braced list.
  Text(const char* text);
  Text(std::string_view text);
  Text(const std::string& text);
  Text(std::uint64_t number);
  // NOLINTEND(google-explicit-constructor)

  std::string value;
};

std::string join(std::initializer_list<Text> pieces);
std::string hex(std::uint64_t value);

[[noreturn]] void raise_fault(cudaError_t code, unsigned lane, std::initializer_list<Text> report);

/// Ends the process: for what the simulator cannot do and no error code can express.
[[noreturn]] void fatal(std::initializer_list<Text> reason);

void print_message(const std::string& message);

}  // namespace gnomon_sim
