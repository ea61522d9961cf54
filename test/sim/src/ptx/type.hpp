#pragma once

#include <optional>
#include <string_view>

#include "base/bits.hpp"

namespace gnomon_sim {

enum class TypeKind : uint8_t { untyped, unsigned_int, signed_int, real, half, bfloat, predicate };

struct Type {
  TypeKind kind = TypeKind::untyped;
  uint8_t bits = 32;  ///< Of the whole: `f16x2` is a `half` of 32 bits.

  [[nodiscard]] unsigned bytes() const { return bits / 8U; }
  [[nodiscard]] bool is_signed() const { return kind == TypeKind::signed_int; }
  [[nodiscard]] bool is_integer() const { return kind <= TypeKind::signed_int; }
  [[nodiscard]] bool is_real() const { return kind == TypeKind::real; }
  [[nodiscard]] bool is_predicate() const { return kind == TypeKind::predicate; }
  [[nodiscard]] bool is_small_float() const {
    return kind == TypeKind::half || kind == TypeKind::bfloat;
  }
  bool operator==(const Type&) const = default;
};

constexpr Type b32_type{.kind = TypeKind::untyped, .bits = 32};
constexpr Type b64_type{.kind = TypeKind::untyped, .bits = 64};
constexpr Type predicate_type{.kind = TypeKind::predicate, .bits = 1};

enum class Space : uint8_t { generic, global, constant, shared, local, parameter };

/// Both take the name without its dot.
std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

}  // namespace gnomon_sim
