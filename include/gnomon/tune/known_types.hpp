#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <gnomon/tune/space.hpp>

// Tells a cache entry that no assignment can match, because its type is not one of this release's.
namespace gnomon::detail {

/// The templates that a formula's type is made of, as keys spell them. A new node belongs here.
inline constexpr std::string_view kTemplatesInKeys[] = {
    "AcrossSigns", "op::Floored",  "op::NextAfter", "op::Shift",   "AgainstNumber", "AgainstTarget",
    "ArgBest",     "CheckedIndex", "ComplexNode",   "Concat",      "ConvertTo",     "ExponentialOf",
    "Fold",        "GammaOf",      "GlobalPool",    "Hinge",       "IndexLead",     "IndexValue",
    "KeptSoftmax", "Leaf",         "LogSumExp",     "MapNode",     "NormalOf",      "Normalise",
    "Normaliser",  "OnOrOff",      "Pad",           "PadGradient", "PoissonOf",     "Pool",
    "RandomWords", "Reshape",      "ReversedStep",  "RoiPool",     "Scalar",        "ShortFloat",
    "Statistic",   "Store",        "Take",          "Triangle",    "UniformOf",     "Variance",
    "WithinLength"};

/// Those whose arguments may be any type at all.
inline constexpr std::string_view kTemplatesOfAnything[] = {"Gradients", "ProvisionalLeaf",
                                                            "UserFunction", "UserJoin"};

/// The first template in an assignment's key that this release does not have. Empty if there is
/// none.
inline std::string unknown_template_in(const TuneKey& key) {
  if (key.op.starts_with("kernel ") || key.op.starts_with("space ")) return "";
  const auto is_among = [](std::string_view name, const auto& names) {
    return std::find(std::begin(names), std::end(names), name) != std::end(names);
  };
  const std::string_view type = key.type;
  int unchecked_depth = 0;
  for (std::size_t at = 0, begin = 0; at < type.size(); ++at) {
    if (unchecked_depth > 0) {
      unchecked_depth += type[at] == '<' ? 1 : (type[at] == '>' ? -1 : 0);
    } else if (type[at] == '<') {
      const std::string_view name = type.substr(begin, at - begin);
      unchecked_depth = is_among(name, kTemplatesOfAnything) ? 1 : 0;
      if (unchecked_depth == 0 && !is_among(name, kTemplatesInKeys)) return std::string(name);
    }
    if (type[at] == '<' || type[at] == ' ') begin = at + 1;
  }
  return "";
}

}  // namespace gnomon::detail
