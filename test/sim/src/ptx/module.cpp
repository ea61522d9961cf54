#include "ptx/module.hpp"

#include "base/fault.hpp"
#include "ptx/lexer.hpp"
#include "ptx/type.hpp"

namespace gnomon_sim {
namespace {

struct Image {
  std::string_view ptx;
  int architecture = 0;
};

/// The newest PTX that the simulated card could run. The layout is observed, not documented.
Image find_ptx(const void* wrapper) {
  constexpr uint32_t fatbin_magic = 0xBA55ED50;
  constexpr uint16_t ptx_kind = 1;
  constexpr int newest_architecture = 90;
  const auto* fatbin = load_as<const char*>(static_cast<const char*>(wrapper) + 8);
  if (load_as<uint32_t>(fatbin) != fatbin_magic) fatal({"the fatbin has an unknown layout"});

  Image best;
  const char* entry = fatbin + load_as<uint16_t>(fatbin + 6);
  const char* end = entry + load_as<uint64_t>(fatbin + 8);
  while (entry < end) {
    const std::string_view payload(entry + load_as<uint32_t>(entry + 4),
                                   load_as<uint64_t>(entry + 8));
    if (payload.begin() == entry || payload.end() > end)
      fatal({"the fatbin has an unknown layout"});
    const auto architecture = load_as<int32_t>(entry + 28);
    if (load_as<uint16_t>(entry) == ptx_kind && architecture > best.architecture &&
        architecture <= newest_architecture) {
      if (load_as<uint32_t>(entry + 16) != 0) {
        fatal({"the PTX is compressed: compile with --compress-mode=none"});
      }
      best = {.ptx = payload.substr(0, payload.find('\0')), .architecture = architecture};
    }
    entry = payload.end();
  }
  if (best.ptx.empty()) {
    fatal({"the object has no PTX up to compute_90: compile with ",
           "-gencode arch=compute_80,code=compute_80"});
  }
  return best;
}

void index_function(Lexer& lexer, Module& module) {
  const std::string_view first = lexer.next();
  if (lexer.accept("(")) lexer.skip_past(")");
  const std::string_view name = lexer.next();
  while (lexer.peek() != "{" && lexer.peek() != ";") {
    if (lexer.next() == ".pragma") lexer.skip_past(";");
  }
  if (lexer.accept(";")) return;
  lexer.skip_braces();
  if (first == ".entry") {
    module.kernels[name] = lexer.text_since(first);
  } else {
    module.function_numbers[name] = module.functions.size();
    module.functions.push_back(lexer.text_since(first));
  }
}

void index_variable(Lexer& lexer, Module& module) {
  const std::string_view first = lexer.next();
  while (lexer.peek().starts_with('.')) {
    if (lexer.next() == ".align") lexer.next();
  }
  const std::string_view name = lexer.next();
  lexer.skip_past(";");
  module.variables[name] = lexer.text_since(first);
}

}  // namespace

Module::Module(const void* wrapper) {
  const Image image = find_ptx(wrapper);
  architecture = image.architecture;
  Lexer lexer(image.ptx);
  while (!lexer.peek().empty()) {
    const std::string_view word = lexer.peek();
    if (word == ".entry" || word == ".func") {
      index_function(lexer, *this);
    } else if (space_named(word.substr(1))) {
      index_variable(lexer, *this);
    } else if (word == ".visible" || word == ".extern" || word == ".weak" || word == ".common") {
      lexer.next();
    } else if (word == ".version" || word == ".target" || word == ".address_size" ||
               word == ".file" || word == ".pragma") {
      lexer.skip_line();
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.skip_braces();
    } else {
      lexer.fail("unknown directive");
    }
  }
}

}  // namespace gnomon_sim
