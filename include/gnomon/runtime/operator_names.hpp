#pragma once

#include <string>
#include <string_view>

#include <gnomon/core/config.hpp>

// Names a formula for the profiler by the operators in its type, as the compiler spells that. So a
// formula that is never profiled pays nothing for its name.
namespace gnomon::detail {
GNOMON_DETAIL_BEGIN_RARE_CODE

/// Where a list has the word between a space and `end`. Sums of strings would be shorter to write,
/// but every file would compile them.
__attribute__((noinline, cold)) inline std::size_t place_of_word(std::string_view list,
                                                                 std::string_view word, char end) {
  for (std::size_t at = 1; at + word.size() < list.size(); ++at) {
    if (list[at - 1] == ' ' && list[at + word.size()] == end &&
        __builtin_memcmp(&list[at], word.data(), word.size()) == 0)
      return at;
  }
  return list.npos;
}

/// The operator that a type stands for, or nothing. `rest` is what follows the type's name.
inline std::string_view operator_of(std::string_view type, std::string_view rest, bool is_folded) {
  constexpr std::string_view kNames =
      " AgainstTarget:softmax_cross_entropy ArgBest:argmax/argmin BernoulliOf:bernoulli Clip:clip"
      " ComplexProduct:complex_multiply ComplexQuotient:complex_divide Concat:concat"
      " ExponentialOf:exponential GammaOf:gamma Gelu:gelu GlobalPool:global_pool Hinge:svm"
      " LogSumExp:logsumexp Maximum:maximum Minimum:minimum NormalOf:normal Normalise:softmax"
      " OnOrOff:one_hot Pad:pad PadGradient:pad_grad Plus:sum PoissonOf:poisson Pool:pool Power:pow"
      " ReversedStep:sequence_reverse RoiPool:roi_pool Take:take Times:prod UniformOf:uniform"
      " UserFunction:elementwise UserJoin:reduce Variance:var Where:where "
      "WithinLength:sequence_mask ";
  if (type.find(':') != type.npos) return {};
  if (type.ends_with("_of")) return type.substr(0, type.size() - 3);
  if (is_folded && type.ends_with("imum")) return type == "Maximum" ? "max" : "min";
  if (type == "Normalise" && rest.substr(0, rest.find('>')).ends_with("true")) return "log_softmax";
  const std::size_t place = place_of_word(kNames, type, ':');
  if (place == kNames.npos) return {};
  const std::string_view name = kNames.substr(place + type.size() + 1);
  return name.substr(0, name.find(' '));
}

/// Each operator once, the outermost first. Arithmetic is named only where there is nothing else.
__attribute__((noinline, cold)) inline std::string operators_in(std::string_view signature) {
  const auto mentions = [signature](const char* type) {
    return signature.find(type) != signature.npos;
  };
  std::string names = " ";
  bool is_folded = false;
  constexpr std::string_view kOurs = "gnomon::detail::";
  for (std::string_view rest = signature; rest.find_first_of("< ") != rest.npos;) {
    rest.remove_prefix(rest.find_first_of("< ") + 1);
    // Only clang spells the namespace.
    if (rest.starts_with(kOurs)) rest.remove_prefix(kOurs.size());
    if (rest.starts_with("op::")) rest.remove_prefix(4);
    const std::string_view type = rest.substr(0, rest.find_first_of("<>,;]} "));
    const std::string_view name = operator_of(type, rest, is_folded);
    // A fold names its element type, and then its operation.
    is_folded = type == "Fold" || (is_folded && name.empty());
    if (!name.empty() && place_of_word(names, name, ' ') == names.npos)
      names.append(name).append(" ");
  }
  if (names.size() == 1) names += mentions("op::") ? "arithmetic " : "assignment ";
  if (mentions("Gradients<")) names += "gradient ";
  return {names.data() + 1, names.size() - 2};
}

GNOMON_DETAIL_END_RARE_CODE
}  // namespace gnomon::detail
