#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include <gnomon/core/shape.hpp>
#include <gnomon/core/types.hpp>

namespace gnomon::detail {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "gnomon: files need a little-endian host");

enum class StoredType { f32, f64, f16, bf16, i8, u8, i32, i64, boolean, i16, u16, u32, u64 };

struct StoredTypeInfo {
  const char* name;
  std::string_view in_npy;
  std::string_view in_safetensors;
  index_t bytes;
};

/// In the order of `StoredType`.
inline constexpr StoredTypeInfo kStoredTypes[] = {
    {"float", "f4", "F32", 4},   {"double", "f8", "F64", 8},   {"float16", "f2", "F16", 2},
    {"bfloat16", "", "BF16", 2}, {"int8_t", "i1", "I8", 1},    {"uint8_t", "u1", "U8", 1},
    {"int32_t", "i4", "I32", 4}, {"int64_t", "i8", "I64", 8},  {"bool", "b1", "BOOL", 1},
    {"int16_t", "i2", "I16", 2}, {"uint16_t", "u2", "U16", 2}, {"uint32_t", "u4", "U32", 4},
    {"uint64_t", "u8", "U64", 8}};

inline const StoredTypeInfo& info_of(StoredType type) {
  return kStoredTypes[static_cast<int>(type)];
}

/// Looks a type up by its spelling in one format. False if it is not there.
inline bool find_stored_type(std::string_view StoredTypeInfo::* format, std::string_view spelling,
                             StoredType& found) {
  for (const StoredTypeInfo& info : kStoredTypes) {
    if (spelling.empty() || info.*format != spelling) continue;
    found = static_cast<StoredType>(&info - kStoredTypes);
    return true;
  }
  return false;
}

template <class T>
constexpr StoredType stored_type_of() {
  if (std::is_same_v<T, float>) return StoredType::f32;
  if (std::is_same_v<T, double>) return StoredType::f64;
  if (std::is_same_v<T, float16>) return StoredType::f16;
  if (std::is_same_v<T, bfloat16>) return StoredType::bf16;
  if (std::is_same_v<T, std::int8_t>) return StoredType::i8;
  if (std::is_same_v<T, std::uint8_t>) return StoredType::u8;
  if (std::is_same_v<T, std::int32_t>) return StoredType::i32;
  if (std::is_same_v<T, std::int64_t>) return StoredType::i64;
  if (std::is_same_v<T, std::int16_t>) return StoredType::i16;
  if (std::is_same_v<T, std::uint16_t>) return StoredType::u16;
  if (std::is_same_v<T, std::uint32_t>) return StoredType::u32;
  if (std::is_same_v<T, std::uint64_t>) return StoredType::u64;
  return StoredType::boolean;
}

/// A shape in a header, whose rank is only known at run time.
struct StoredShape {
  /// NumPy's own limit.
  static constexpr int kMostAxes = 64;

  std::vector<index_t> extents;

  int rank() const { return static_cast<int>(extents.size()); }

  /// The number of elements, or -1 for a shape that `check_extents` would refuse.
  index_t size() const {
    index_t product = 1;
    bool empty = false;
    for (const index_t extent : extents) {
      empty |= extent == 0;
      if (__builtin_mul_overflow(product, greater<index_t>(extent, 1), &product) ||
          product > kMaxElements) {
        return -1;
      }
    }
    return empty ? 0 : product;
  }

  /// The rank must be N.
  template <int N>
  Shape<N> fixed() const {
    Shape<N> shape;
    for (int axis = 0; axis < N; ++axis) shape[axis] = extents[static_cast<std::size_t>(axis)];
    return shape;
  }

  friend NumberList numbers_of(const StoredShape& shape) {
    return {shape.extents.data(), shape.rank()};
  }
};

}  // namespace gnomon::detail
