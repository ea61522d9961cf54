#pragma once

#include <gnomon/core/error.hpp>
#include <gnomon/core/types.hpp>

namespace gnomon {

/// An element type that is only known at run time. The numbers are MXNet's type flags.
enum class ElementType : int {
  f32 = 0,
  f64 = 1,
  f16 = 2,
  u8 = 3,
  i32 = 4,
  i8 = 5,
  i64 = 6,
  boolean = 7,
  i16 = 8,
  u16 = 9,
  u32 = 10,
  u64 = 11,
  bf16 = 12
};

template <class T>
constexpr ElementType element_type_of() {
  using Plain = std::remove_const_t<T>;
  static_assert(detail::kElement<Plain>, "gnomon: this is not an element type");
  if (std::is_same_v<Plain, float>) return ElementType::f32;
  if (std::is_same_v<Plain, double>) return ElementType::f64;
  if (std::is_same_v<Plain, float16>) return ElementType::f16;
  if (std::is_same_v<Plain, bfloat16>) return ElementType::bf16;
  if (std::is_same_v<Plain, std::int8_t>) return ElementType::i8;
  if (std::is_same_v<Plain, std::uint8_t>) return ElementType::u8;
  if (std::is_same_v<Plain, std::int32_t>) return ElementType::i32;
  if (std::is_same_v<Plain, std::int64_t>) return ElementType::i64;
  if (std::is_same_v<Plain, std::int16_t>) return ElementType::i16;
  if (std::is_same_v<Plain, std::uint16_t>) return ElementType::u16;
  if (std::is_same_v<Plain, std::uint32_t>) return ElementType::u32;
  if (std::is_same_v<Plain, std::uint64_t>) return ElementType::u64;
  return ElementType::boolean;
}

namespace detail {

template <class First, class... Rest, class Body>
decltype(auto) dispatch_among(ElementType type, Body& body, const Call& call) {
  if (type == element_type_of<First>()) return body(First{});
  if constexpr (sizeof...(Rest) > 0) {
    return dispatch_among<Rest...>(type, body, call);
  } else {
    call.fail<Error>("element type ", static_cast<int>(type), " is not among those accepted here");
  }
}

}  // namespace detail

/// Returns `body(T{})` for the T that `type` stands for. Listing the accepted types, as in
/// `dispatch<float, double>`, compiles the body for those alone; any other is then an Error. With
/// no list they are the nine that every older body compiles for.
template <class... Accepted, class Body>
decltype(auto) dispatch(ElementType type, Body&& body,
                        SourceLocation caller = SourceLocation::current()) {
  if constexpr (sizeof...(Accepted) > 0) {
    return detail::dispatch_among<Accepted...>(type, body, {"dispatch", caller});
  } else {
    return dispatch<float, double, float16, bfloat16, std::int8_t, std::uint8_t, std::int32_t,
                    std::int64_t, bool>(type, body, caller);
  }
}

}  // namespace gnomon
