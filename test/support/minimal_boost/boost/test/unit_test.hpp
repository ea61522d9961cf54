// The part of Boost.Test that test/suite uses, for a machine with no Boost and no network.
#pragma once

#include <iostream>
#include <sstream>
#include <string>
#include <tuple>
#include <typeinfo>
#include <vector>

namespace minimal_test {

struct Test {
  std::string suite;
  std::string name;
  void (*body)();
};

struct RequirementFailed {};

inline std::vector<Test> tests;
inline std::string open_suite;
inline std::vector<std::string> contexts;
inline int failures = 0;

inline bool check(bool passed, const std::string& text, const char* file, int line) {
  if (passed) return true;
  ++failures;
  std::cout << file << ":" << line << ": error: " << text << "\n";
  for (const std::string& context : contexts) std::cout << "    " << context << "\n";
  return false;
}

struct Context {
  explicit Context(const std::string& text) { contexts.push_back(text); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { contexts.pop_back(); }
};

inline bool open(const char* suite) noexcept {
  open_suite = suite;
  return true;
}

inline bool add(const std::string& name, void (*body)()) {
  tests.push_back({open_suite, name, body});
  return true;
}

template <template <class> class Case, class... T>
bool add_each(const std::string& name, std::tuple<T...>* /*types*/) {
  return (add(name + "<" + typeid(T).name() + ">", Case<T>::run) && ...);
}

}  // namespace minimal_test

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MINIMAL_TEST_TEXT(parts) (std::ostringstream() << parts).str()

#define BOOST_AUTO_TEST_SUITE(name) \
  namespace name {                  \
  static const bool opened = minimal_test::open(#name);
#define BOOST_AUTO_TEST_SUITE_END() }

#define BOOST_AUTO_TEST_CASE(name)                                 \
  static void name();                                              \
  static const bool name##_added = minimal_test::add(#name, name); \
  static void name()

#define BOOST_AUTO_TEST_CASE_TEMPLATE(name, T, Types)                    \
  template <class T>                                                     \
  struct name {                                                          \
    static void run();                                                   \
  };                                                                     \
  static const bool name##_added =                                       \
      minimal_test::add_each<name>(#name, static_cast<Types*>(nullptr)); \
  template <class T>                                                     \
  void name<T>::run()

#define BOOST_TEST(condition) \
  minimal_test::check(static_cast<bool>(condition), #condition, __FILE__, __LINE__)
#define BOOST_TEST_REQUIRE(condition) \
  (BOOST_TEST(condition) ? void() : throw minimal_test::RequirementFailed{})
#define BOOST_ERROR(parts) minimal_test::check(false, MINIMAL_TEST_TEXT(parts), __FILE__, __LINE__)
#define BOOST_TEST_CONTEXT(parts) \
  if (const minimal_test::Context context(MINIMAL_TEST_TEXT(parts)); true)

#define BOOST_CHECK_EXCEPTION(statement, Type, predicate) \
  do {                                                    \
    try {                                                 \
      statement;                                          \
      BOOST_ERROR(#Type " was not thrown");               \
    } catch (const Type& thrown_error) {                  \
      BOOST_TEST(predicate(thrown_error));                \
    }                                                     \
  } while (false)
#define BOOST_CHECK_THROW(statement, Type) \
  BOOST_CHECK_EXCEPTION(statement, Type, [](const Type&) { return true; })
#define BOOST_CHECK_NO_THROW(statement) statement
// NOLINTEND(bugprone-macro-parentheses)
