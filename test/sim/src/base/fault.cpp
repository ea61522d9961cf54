#include "base/fault.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace gnomon_sim {

Text::Text(const char* text) : value(text) {}
Text::Text(std::string_view text) : value(text) {}
Text::Text(const std::string& text) : Text(std::string_view(text)) {}
Text::Text(std::uint64_t number) : value(std::to_string(number)) {}

std::string join(std::initializer_list<Text> pieces) {
  std::string joined;
  for (const Text& piece : pieces) joined += piece.value;
  return joined;
}

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr;
  return join({"0x", std::string(digits.data(), end)});
}

void raise_fault(cudaError_t code, unsigned lane, std::initializer_list<Text> report) {
  throw Fault(code, join(report), lane);
}

void fatal(std::initializer_list<Text> reason) {
  print_message(join(reason));
  std::abort();
}

void print_message(const std::string& message) {
  (void)std::fputs(join({"gnomon_sim: ", message, "\n"}).c_str(), stderr);
}

}  // namespace gnomon_sim
