#pragma once

#include <string_view>

#include "ptx/syntax.hpp"

namespace gnomon_sim {

/// `text` starts at `.entry` or `.func`.
FunctionSyntax parse_function(std::string_view text);

/// `text` starts at the variable's state space.
Variable parse_variable(std::string_view text);

}  // namespace gnomon_sim
