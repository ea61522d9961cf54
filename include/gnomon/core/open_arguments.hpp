#pragma once

#include <utility>

#include <gnomon/core/error.hpp>

// A parameter pack cannot be followed by the defaulted argument that learns the caller's line. So a
// function of any number of arguments declares ten, each with a default type and value:
//
//   template <GNOMON_DETAIL_OPEN_TYPES(Omitted)>
//   auto f(GNOMON_DETAIL_OPEN_PARAMETERS(Omitted{}), SourceLocation caller = ...) {
//     return g(caller, GNOMON_DETAIL_OPEN_ARGUMENTS);
//   }
//
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarations
#define GNOMON_DETAIL_TEN(each, with)                                                       \
  each(0, with), each(1, with), each(2, with), each(3, with), each(4, with), each(5, with), \
      each(6, with), each(7, with), each(8, with), each(9, with)
#define GNOMON_DETAIL_OPEN_TYPE(k, Default) class A##k = Default
#define GNOMON_DETAIL_OPEN_PARAMETER(k, value) A##k&& a##k = value
#define GNOMON_DETAIL_OPEN_ARGUMENT(k, unused) std::forward<A##k>(a##k)
#define GNOMON_DETAIL_OPEN_NAME(k, unused) a##k
// NOLINTEND(bugprone-macro-parentheses)
#define GNOMON_DETAIL_OPEN_TYPES(Default) GNOMON_DETAIL_TEN(GNOMON_DETAIL_OPEN_TYPE, Default)
#define GNOMON_DETAIL_OPEN_PARAMETERS(value) GNOMON_DETAIL_TEN(GNOMON_DETAIL_OPEN_PARAMETER, value)
#define GNOMON_DETAIL_OPEN_ARGUMENTS GNOMON_DETAIL_TEN(GNOMON_DETAIL_OPEN_ARGUMENT, )
#define GNOMON_DETAIL_OPEN_NAMES GNOMON_DETAIL_TEN(GNOMON_DETAIL_OPEN_NAME, )

namespace gnomon::detail {

/// The last argument of type T, if there is one. A caller's line that is passed on is among them.
template <class T>
GNOMON_DETAIL_BUILDS T last_among(T otherwise) {
  return otherwise;
}

template <class T, class First, class... Rest>
GNOMON_DETAIL_BUILDS T last_among(T otherwise, [[maybe_unused]] const First& first,
                                  const Rest&... rest) {
  if constexpr (std::is_same_v<First, T>) otherwise = first;
  if constexpr ((std::is_same_v<Rest, T> || ...)) return last_among(otherwise, rest...);
  return otherwise;
}

}  // namespace gnomon::detail
