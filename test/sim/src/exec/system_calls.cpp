#include "exec/system_calls.hpp"

#include <cstdio>

#include "base/fault.hpp"
#include "exec/request.hpp"

namespace gnomon_sim {
namespace {

/// One thread's view of its call.
class Caller {
 public:
  Caller(Warp& warp, unsigned lane) : warp_(&warp), lane_(lane) {}

  [[nodiscard]] uint64_t argument(size_t index) const {
    const Extent extent = site().arguments.at(index);
    uint64_t value = 0;
    std::memcpy(&value, place(extent), extent.size);
    return value;
  }

  void set_result(int32_t value) const {
    if (!site().results.empty()) store_as(place(site().results[0]), value);
  }

  [[nodiscard]] std::string string_at(uint64_t address) const {
    std::string text;
    while (const uint8_t byte = read_generic_byte(*warp_, lane_, address++)) {
      text += static_cast<char>(byte);
    }
    return text;
  }

  /// The next of the variadic arguments at `cursor`, each of which is aligned to its size.
  template <class T>
  T take(uint64_t& cursor) const {
    cursor = round_up(cursor, sizeof(T));
    std::array<uint8_t, sizeof(T)> bytes{};
    for (uint8_t& byte : bytes) byte = read_generic_byte(*warp_, lane_, cursor++);
    return std::bit_cast<T>(bytes);
  }

 private:
  [[nodiscard]] const CallSite& site() const {
    return warp_->frame->function->calls[warp_->current->target];
  }
  [[nodiscard]] uint8_t* place(Extent extent) const {
    return warp_->local_memory[lane_].data() + warp_->frame->local_start + extent.offset;
  }

  Warp* warp_;
  unsigned lane_;
};

template <class T>
std::string formatted(const std::string& specifier, T value) {
  const int length = std::snprintf(nullptr, 0, specifier.c_str(), value);
  if (length < 0) return specifier;
  std::string text(static_cast<size_t>(length), '\0');
  (void)std::snprintf(text.data(), text.size() + 1, specifier.c_str(), value);
  return text;
}

std::string format_argument(const Caller& caller, std::string specifier, uint64_t& cursor) {
  for (size_t star = 0; (star = specifier.find('*')) != std::string::npos;) {
    specifier.replace(star, 1, std::to_string(caller.take<int32_t>(cursor)));
  }
  const char conversion = specifier.back();
  if (conversion == 's') {
    return formatted(specifier, caller.string_at(caller.take<uint64_t>(cursor)).c_str());
  }
  if (conversion == 'p') return formatted(specifier, caller.take<void*>(cursor));
  if (std::string_view("aAeEfFgG").find(conversion) != std::string_view::npos) {
    return formatted(specifier, caller.take<double>(cursor));
  }
  if (std::string_view("cdiouxX").find(conversion) == std::string_view::npos) return specifier;
  return specifier.find_first_of("lz") != std::string::npos
             ? formatted(specifier, caller.take<int64_t>(cursor))
             : formatted(specifier, caller.take<int32_t>(cursor));
}

void print(const Caller& caller) {
  const std::string format = caller.string_at(caller.argument(0));
  uint64_t cursor = caller.argument(1);
  std::string output;
  int32_t argument_count = 0;
  for (size_t i = 0; i < format.size(); ++i) {
    const size_t end =
        format[i] == '%' ? format.find_first_not_of("#0123456789 +-.*hlz", i + 1) : i;
    if (end == i || end == std::string::npos) {
      output += format[i];
      continue;
    }
    if (format[end] == '%') {
      output += '%';
    } else {
      output += format_argument(caller, format.substr(i, end - i + 1), cursor);
      ++argument_count;
    }
    i = end;
  }
  (void)std::fputs(output.c_str(), stdout);
  caller.set_result(argument_count);
}

void run_printf(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  for (const unsigned lane : LanesOf{lanes}) print(Caller(warp, lane));
}

void fail_assertion(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  const Caller caller(warp, first_lane(lanes));
  raise_fault(cudaErrorAssert, first_lane(lanes),
              {"assertion `", caller.string_at(caller.argument(0)), "` failed at ",
               caller.string_at(caller.argument(1)), ":", caller.argument(2)});
}

}  // namespace

Handler system_call_named(std::string_view name) {
  if (name == "vprintf") return run_printf;
  return name == "__assertfail" ? fail_assertion : nullptr;
}

}  // namespace gnomon_sim
