#include "ptx/type.hpp"

#include <array>
#include <utility>

namespace gnomon_sim {

std::optional<Type> type_named(std::string_view name) {
  using enum TypeKind;
  struct Entry {
    std::string_view name;
    TypeKind kind;
    uint8_t bits;
  };
  static constexpr auto types = std::to_array<Entry>({
      {"b8", untyped, 8},        {"b16", untyped, 16},      {"b32", untyped, 32},
      {"b64", untyped, 64},      {"u8", unsigned_int, 8},   {"u16", unsigned_int, 16},
      {"u32", unsigned_int, 32}, {"u64", unsigned_int, 64}, {"s8", signed_int, 8},
      {"s16", signed_int, 16},   {"s32", signed_int, 32},   {"s64", signed_int, 64},
      {"f32", real, 32},         {"f64", real, 64},         {"f16", half, 16},
      {"f16x2", half, 32},       {"bf16", bfloat, 16},      {"bf16x2", bfloat, 32},
      {"pred", predicate, 1},
  });
  for (const Entry& entry : types) {
    if (entry.name == name) return Type{.kind = entry.kind, .bits = entry.bits};
  }
  return std::nullopt;
}

std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::global;
  if (name == "const") return Space::constant;
  if (name == "shared" || name == "shared::cta") return Space::shared;
  if (name == "local") return Space::local;
  if (name == "param" || name == "param::entry" || name == "param::func") return Space::parameter;
  return std::nullopt;
}

}  // namespace gnomon_sim
