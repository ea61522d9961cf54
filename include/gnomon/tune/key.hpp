#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include <gnomon/launch/cpu_threads.hpp>
#include <gnomon/plan/statement.hpp>
#include <gnomon/plan/tiling.hpp>
#include <gnomon/tune/space.hpp>

// These texts are in users' cache files, where a change makes entries miss.
namespace gnomon::detail {

inline std::string name_of_processor() {
  static const std::string model = [] {
    std::string found = "unknown";
    std::FILE* const file = std::fopen("/proc/cpuinfo", "re");
    if (file == nullptr) return found;
    char line[256];
    char name[128];
    while (std::fgets(line, sizeof line, file) != nullptr) {
      if (std::sscanf(line, "model name : %127[^\n]", name) != 1 &&
          std::sscanf(line, "CPU part : %127[^\n]", name) != 1) {
        continue;
      }
      found = name;
      break;
    }
    std::fclose(file);
    return found;
  }();
  return text_of("cpu: ", model, ", ", cpu_threads(), " threads");
}

/// Extents that round up to the same power of two share a class.
inline int class_of(index_t extent) { return bits_for(extent); }

inline std::string text_of_class(const index_t* extents, int rank) {
  std::string text = "(";
  for (int axis = 0; axis < rank; ++axis) {
    append(text, {axis > 0 ? ", 2^" : "2^", class_of(extents[axis])});
  }
  return text + ")";
}

/// One spelling for g++'s and clang's, without the library's namespaces. A provisional formula
/// has the kernel of a plain `float` one, and so its name.
inline std::string common_spelling(std::string_view types) {
  constexpr std::string_view kRewrites[][2] = {
      {"gnomon::detail::Literal", "Scalar<float>"},
      {"gnomon::detail::ToProvisional", "ConvertTo<float>"},
      {"gnomon::detail::op::ByNumber<false>", "op::Divide"},
      {"gnomon::detail::op::ByNumber<true>", "op::Remainder"},
      {"gnomon::detail::", ""},
      {"gnomon::", ""},
      {"(anonymous namespace)", "{anonymous}"},
      {" *const", "* const"},
      {"*const", "* const"},
      {" *", "*"},
      {" >", ">"},
      {"long long unsigned int", "unsigned long long"},
      {"long unsigned int", "unsigned long"},
      {"short unsigned int", "unsigned short"},
      {"long int", "long"},
      {"short int", "short"}};
  std::string text;
  while (!types.empty()) {
    const auto* const rewrite =
        std::find_if(std::begin(kRewrites), std::end(kRewrites),
                     [&](const auto& each) { return types.starts_with(each[0]); });
    const bool is_rewritten = rewrite != std::end(kRewrites);
    text += is_rewritten ? (*rewrite)[1] : types.substr(0, 1);
    types.remove_prefix(is_rewritten ? (*rewrite)[0].size() : 1);
  }
  return text;
}

/// g++ spells them `[with Types = {A, B}]`, and clang `[Types = <A, B>]`.
inline std::string types_in_signature(std::string_view signature) {
  signature.remove_prefix(lesser(signature.find("Types = ") + 9, signature.size()));
  signature.remove_suffix(lesser<std::size_t>(2, signature.size()));
  return common_spelling(signature);
}

/// Gives nodes the names that they have in stored keys.
inline std::string with_stored_names(std::string types) {
  constexpr std::string_view kNames[][2] = {{"Reduction<", "Statistic<"},
                                            {"IndexDistance<", "IndexLead<"}};
  for (const auto& [name, stored] : kNames) {
    for (auto at = types.find(name); at != std::string::npos; at = types.find(name, at + 1)) {
      const bool is_whole_name = at == 0 || types[at - 1] == '<' || types[at - 1] == ' ';
      if (is_whole_name) types.replace(at, name.size(), stored);
    }
  }
  return types;
}

inline bool is_on_gpu(const TunableLaunch& launch) { return launch.name_of_card != nullptr; }

inline bool accumulates(const TunableLaunch& launch) {
  return launch.statement != nullptr && launch.statement->results[0].accumulate;
}

inline TuneKey key_of(const TunableLaunch& launch) {
  constexpr const char* kForms[] = {"", "map", "tiled map", "rows", "columns"};
  const bool is_kernel = launch.form == TunableLaunch::each_index;
  const index_t extents[] = {launch.panels, launch.row_count, launch.lanes};
  const std::string types = types_in_signature(launch.signature());
  return {is_on_gpu(launch) ? launch.name_of_card(launch.stream, {"Launch", launch.site.caller})
                            : name_of_processor(),
          is_kernel ? "kernel " + common_spelling(launch.site.name())
                    : text_of(kForms[launch.form], accumulates(launch) ? " +=" : " ="),
          is_kernel ? types : with_stored_names(types),
          is_kernel ? text_of_class(&launch.lanes, 1) : text_of_class(extents, 3)};
}

/// Launches with equal fingerprints have equal keys, and a fingerprint takes no text to make.
using Fingerprint = std::array<std::intptr_t, 4>;

inline Fingerprint fingerprint_of(const TunableLaunch& launch) {
  std::intptr_t classes = 2 * std::intptr_t{launch.form} + (accumulates(launch) ? 1 : 0);
  for (const index_t extent : {launch.panels, launch.row_count, launch.lanes}) {
    classes = classes * 64 + class_of(extent);
  }
  return {reinterpret_cast<std::intptr_t>(launch.signature),
          reinterpret_cast<std::intptr_t>(launch.site.name), classes,
          is_on_gpu(launch) ? launch.stream.device : -cpu_threads()};
}

}  // namespace gnomon::detail
