#pragma once

#include <string>

#include "result.hpp"

namespace bench {

#if defined(__AVX512F__)
inline constexpr const char* kInstructionSet = "AVX-512";
#elif defined(__AVX2__)
inline constexpr const char* kInstructionSet = "AVX2";
#else
inline constexpr const char* kInstructionSet = "Native";
#endif

/// Prints a Markdown table and its summary, or nothing if no result has these threads.
void print_table(const Results& results, int threads);

/// Prints every contender's time.
void print_timings(const Results& results);

/// Draws the one-thread ratios as SVG. Throws if the file cannot be written.
void write_chart(const Results& results, const std::string& path);

}  // namespace bench
