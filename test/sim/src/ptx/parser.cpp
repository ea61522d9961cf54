#include "ptx/parser.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "ptx/lexer.hpp"

namespace gnomon_sim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

Term read_number(Lexer& lexer) {
  Term term;
  const bool negative = lexer.accept("-");
  const std::string_view token = lexer.peek();
  const bool is_float = token.starts_with("0f") || token.starts_with("0F");
  if (is_float || token.starts_with("0d") || token.starts_with("0D")) {
    term.real_bits = is_float ? 32 : 64;
    std::from_chars(token.begin() + 2, token.end(), term.value, 16);
  } else if (token.find('.') != std::string_view::npos) {
    double decimal = 0;
    if (std::from_chars(token.begin(), token.end(), decimal).ptr != token.end()) {
      lexer.fail("expected a number");
    }
    term.real_bits = 64;
    term.value = std::bit_cast<uint64_t>(decimal);
  } else {
    term.kind = Term::Kind::integer;
    term.value = negative ? 0 - lexer.next_integer() : lexer.next_integer();
    return term;
  }
  lexer.next();
  term.kind = Term::Kind::real;
  if (negative) term.value ^= uint64_t{1} << (term.real_bits - 1U);
  return term;
}

Term read_term(Lexer& lexer) {
  if (lexer.peek().empty()) lexer.fail("expected an operand");
  if (lexer.peek() == "-" || is_digit(lexer.peek()[0])) return read_number(lexer);
  Term term;
  term.negated = lexer.accept("!");
  term.name = lexer.next();
  // Global and constant variables have the same address in the generic space.
  if (term.name == "generic" && lexer.accept("(")) {
    term.name = lexer.next();
    lexer.expect(")");
  }
  if (lexer.accept("+") || lexer.peek() == "-") term.offset = lexer.next_integer();
  return term;
}

std::vector<Term> read_terms(Lexer& lexer, std::string_view closer) {
  std::vector<Term> terms;
  while (!lexer.accept(closer)) {
    terms.push_back(read_term(lexer));
    lexer.accept(",");
  }
  return terms;
}

Argument read_argument(Lexer& lexer) {
  using Form = Argument::Form;
  if (lexer.accept("{")) return {.form = Form::vector, .terms = read_terms(lexer, "}")};
  if (lexer.accept("[")) return {.form = Form::address, .terms = read_terms(lexer, "]")};
  if (lexer.accept("(")) return {.form = Form::list, .terms = read_terms(lexer, ")")};
  Argument argument{.form = Form::single, .terms = {read_term(lexer)}};
  if (lexer.accept("|")) {
    argument.form = Form::pair;
    argument.terms.push_back(read_term(lexer));
  }
  return argument;
}

Variable read_variable(Lexer& lexer) {
  Variable variable;
  const auto space = space_named(lexer.peek().substr(1));
  if (!space) lexer.fail("unknown directive");
  variable.space = *space;
  lexer.next();
  bool describes_pointee = false;
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next().substr(1);
    if (const auto type = type_named(word)) {
      variable.type = *type;
    } else if (word.starts_with("ptr") || (describes_pointee && space_named(word))) {
      describes_pointee = true;
      if (word.ends_with("align")) lexer.next();
    } else if (word == "align") {
      const uint64_t alignment = lexer.next_integer();
      if (!describes_pointee) variable.alignment = alignment;
    } else {
      lexer.fail("unknown attribute of a variable");
    }
  }
  variable.name = lexer.next();
  variable.size = variable.type.bytes();
  variable.alignment = std::max(variable.alignment, variable.size);
  while (lexer.accept("[")) {
    variable.size *= lexer.peek() == "]" ? 0 : lexer.next_integer();
    lexer.expect("]");
  }
  if (lexer.accept("=")) variable.initial_values = read_argument(lexer).terms;
  return variable;
}

class FunctionParser {
 public:
  explicit FunctionParser(std::string_view text) : lexer_(text) {}

  FunctionSyntax parse() {
    read_signature();
    read_body();
    for (size_t i = 0; i < function_.statements.size(); ++i) {
      resolve(function_.statements[i], statement_scopes_[i]);
    }
    function_.statements.push_back({.text = "ret;", .opcode = "ret", .guard = {}, .arguments = {}});
    return std::move(function_);
  }

 private:
  struct Declaration {
    Term::Kind kind;
    uint64_t index;
    uint64_t count = 1;
  };
  struct Scope {
    size_t parent = 0;
    std::unordered_map<std::string_view, Declaration> names;
    std::unordered_map<std::string_view, Declaration> numbered_registers;
  };

  void read_signature() {
    function_.is_kernel = lexer_.next() == ".entry";
    function_.result_count = read_parameters();
    function_.name = lexer_.next();
    function_.parameter_count = read_parameters();
    while (lexer_.peek() != "{") {
      const std::string_view word = lexer_.next();
      if (word != ".maxntid" && word != ".reqntid") continue;
      function_.max_threads = lexer_.next_integer();
      while (lexer_.accept(",")) function_.max_threads *= lexer_.next_integer();
    }
  }

  size_t read_parameters() {
    size_t count = 0;
    if (!lexer_.accept("(")) return count;
    for (; !lexer_.accept(")"); ++count) {
      declare_variable();
      lexer_.accept(",");
    }
    return count;
  }

  void declare(std::string_view name, Term::Kind kind, size_t index) {
    scopes_[scope_].names.insert_or_assign(name, Declaration{.kind = kind, .index = index});
  }

  void declare_variable() {
    function_.variables.push_back(read_variable(lexer_));
    declare(function_.variables.back().name, Term::Kind::variable, function_.variables.size() - 1);
  }

  /// `spelling` is what follows `.reg` in the same word, as in `.reg.b32`.
  void declare_registers(std::string_view spelling) {
    const auto type = type_named((spelling.empty() ? lexer_.next() : spelling).substr(1));
    if (!type) lexer_.fail("unknown type of register");
    while (!lexer_.accept(";")) {
      const std::string_view name = lexer_.next();
      const size_t first = function_.registers.size();
      uint64_t count = 1;
      if (lexer_.accept("<")) {
        count = lexer_.next_integer();
        lexer_.expect(">");
        scopes_[scope_].numbered_registers.insert_or_assign(
            name, Declaration{.kind = Term::Kind::reg, .index = first, .count = count});
      } else {
        declare(name, Term::Kind::reg, first);
      }
      function_.registers.resize(first + count, *type);
      lexer_.accept(",");
    }
  }

  void read_body() {
    while (!lexer_.peek().empty()) {
      if (lexer_.accept("{")) {
        scopes_.emplace_back().parent = scope_;
        scope_ = scopes_.size() - 1;
      } else if (lexer_.accept("}")) {
        scope_ = scopes_[scope_].parent;
      } else if (lexer_.peek().starts_with('.')) {
        read_directive();
      } else if (!lexer_.accept(";")) {
        read_statement();
      }
    }
  }

  void read_directive() {
    const std::string_view word = lexer_.peek();
    if (word.starts_with(".reg")) {
      declare_registers(lexer_.next().substr(4));
    } else if (word == ".loc") {
      lexer_.skip_line();
    } else if (word == ".pragma" || word == ".callprototype" || word == ".calltargets") {
      lexer_.skip_past(";");
    } else {
      declare_variable();
    }
  }

  void read_statement() {
    Statement statement;
    const std::string_view first = lexer_.peek();
    if (lexer_.accept("@")) statement.guard = read_term(lexer_);
    statement.opcode = lexer_.next();
    if (lexer_.accept(":")) {
      if (lexer_.accept(".branchtargets")) {
        branch_tables_[first] = read_terms(lexer_, ";");
      } else {
        declare(first, Term::Kind::label, function_.statements.size());
      }
      return;
    }
    while (lexer_.peek() != ";") {
      statement.arguments.push_back(read_argument(lexer_));
      lexer_.accept(",");
    }
    statement.text = lexer_.text_since(first);
    function_.statements.push_back(std::move(statement));
    statement_scopes_.push_back(scope_);
  }

  void resolve(Statement& statement, size_t scope) {
    if (statement.mnemonic() == "brx") {
      std::vector<Term>& targets = statement.arguments.at(1).terms;
      targets = branch_tables_.at(targets.at(0).name);
    }
    if (statement.guard) resolve(*statement.guard, scope);
    for (Argument& argument : statement.arguments) {
      for (Term& term : argument.terms) resolve(term, scope);
    }
  }

  void resolve(Term& term, size_t scope) const {
    if (term.kind != Term::Kind::symbol) return;
    while (!resolve_in(term, scopes_[scope]) && scope != 0) scope = scopes_[scope].parent;
  }

  static bool resolve_in(Term& term, const Scope& scope) {
    if (const auto found = scope.names.find(term.name); found != scope.names.end()) {
      term.kind = found->second.kind;
      term.value = found->second.index;
      return true;
    }
    size_t stem = term.name.size();
    while (stem > 0 && is_digit(term.name[stem - 1])) --stem;
    const auto found = scope.numbered_registers.find(term.name.substr(0, stem));
    if (found == scope.numbered_registers.end()) return false;
    uint64_t number = found->second.count;
    std::from_chars(term.name.begin() + stem, term.name.end(), number);
    if (number >= found->second.count) return false;
    term.kind = Term::Kind::reg;
    term.value = found->second.index + number;
    return true;
  }

  Lexer lexer_;
  FunctionSyntax function_;
  std::vector<Scope> scopes_{1};
  size_t scope_ = 0;
  std::vector<size_t> statement_scopes_;
  std::unordered_map<std::string_view, std::vector<Term>> branch_tables_;
};

}  // namespace

FunctionSyntax parse_function(std::string_view text) { return FunctionParser(text).parse(); }

Variable parse_variable(std::string_view text) {
  Lexer lexer(text);
  return read_variable(lexer);
}

}  // namespace gnomon_sim
