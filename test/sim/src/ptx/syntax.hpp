// Parsed PTX. Every view points into the module's text, which lives as long as the process.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ptx/type.hpp"

namespace gnomon_sim {

struct Term {
  enum class Kind : uint8_t {
    symbol,    ///< Not declared in the function: of the module, a special register, or `_`.
    reg,       ///< `value` indexes `FunctionSyntax::registers`.
    variable,  ///< `value` indexes `FunctionSyntax::variables`.
    label,     ///< `value` indexes `FunctionSyntax::statements`.
    integer,
    real,  ///< `value` holds the bits of a float or double, as `real_bits` says.
  };

  Kind kind = Kind::symbol;
  uint8_t real_bits = 0;
  bool negated = false;
  std::string_view name;
  uint64_t value = 0;
  uint64_t offset = 0;  ///< As in `name+8`.
};

struct Argument {
  /// `a`, `{a, b}`, `a|b`, `[a+8]`, `(a, b)`.
  enum class Form : uint8_t { single, vector, pair, address, list };

  Form form = Form::single;
  std::vector<Term> terms;
};

struct Statement {
  std::string_view text;
  std::string_view opcode;  ///< With its modifiers, as in `ld.global.f32`.
  std::optional<Term> guard;
  std::vector<Argument> arguments;

  [[nodiscard]] std::string_view mnemonic() const { return opcode.substr(0, opcode.find('.')); }
};

struct Variable {
  std::string_view name;
  Space space = Space::global;
  Type type;
  size_t alignment = 1;
  size_t size = 0;  ///< 0 for dynamic shared memory.
  std::vector<Term> initial_values;
};

struct FunctionSyntax {
  std::string_view name;
  bool is_kernel = false;
  size_t result_count = 0;     ///< The first of `variables`.
  size_t parameter_count = 0;  ///< Those after the results.
  uint64_t max_threads = 1024;
  std::vector<Variable> variables;
  std::vector<Type> registers;
  std::vector<Statement> statements;  ///< The last is always a `ret`.
};

}  // namespace gnomon_sim
