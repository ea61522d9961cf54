#pragma once

#include <string_view>

#include "exec/program.hpp"

namespace gnomon_sim {

/// The handler of a call to a function that the driver provides, or null.
Handler system_call_named(std::string_view name);

}  // namespace gnomon_sim
