#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <limits>
#include <string>

#include <gnomon/io/stored_type.hpp>

// Converts packed elements between types chosen at run time. Going through `double` takes one loop
// for each type, not one for each pair.
namespace gnomon::detail {

template <class T>
T element_at(const char* elements, index_t i) {
  T value{};
  std::memcpy(static_cast<void*>(&value), elements + i * kSizeOf<T>, sizeof value);
  return value;
}

template <class T>
void set_element(char* elements, index_t i, T value) {
  std::memcpy(elements + i * kSizeOf<T>, &value, sizeof value);
}

template <class Word>
void reverse_words(char* elements, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    const std::uint64_t reversed = __builtin_bswap64(element_at<Word>(elements, i));
    set_element(elements, i, static_cast<Word>(reversed >> (64 - 8 * sizeof(Word))));
  }
}

inline void reverse_byte_order(char* elements, index_t count, StoredType type) {
  const index_t bytes = info_of(type).bytes;
  if (bytes == 2) reverse_words<std::uint16_t>(elements, count);
  if (bytes == 4) reverse_words<std::uint32_t>(elements, count);
  if (bytes == 8) reverse_words<std::uint64_t>(elements, count);
}

/// Any byte but 0 is true, as in NumPy. In C++ only 0 and 1 are valid.
inline void make_valid_bools(char* elements, index_t count) {
  for (index_t i = 0; i < count; ++i) elements[i] = static_cast<char>(elements[i] != 0);
}

template <class T>
void widen_from(double* to, const char* from, index_t count) {
  for (index_t i = 0; i < count; ++i) to[i] = static_cast<double>(element_at<T>(from, i));
}

inline void widen_elements(double* to, const char* from, StoredType type, index_t count) {
  switch (type) {
    case StoredType::f32:
      return widen_from<float>(to, from, count);
    case StoredType::f64:
      return widen_from<double>(to, from, count);
    case StoredType::f16:
      return widen_from<float16>(to, from, count);
    case StoredType::bf16:
      return widen_from<bfloat16>(to, from, count);
    case StoredType::i8:
      return widen_from<std::int8_t>(to, from, count);
    case StoredType::i16:
      return widen_from<std::int16_t>(to, from, count);
    case StoredType::i32:
      return widen_from<std::int32_t>(to, from, count);
    case StoredType::i64:
      return widen_from<std::int64_t>(to, from, count);
    case StoredType::boolean:
    case StoredType::u8:
      return widen_from<std::uint8_t>(to, from, count);
    case StoredType::u16:
      return widen_from<std::uint16_t>(to, from, count);
    case StoredType::u32:
      return widen_from<std::uint32_t>(to, from, count);
    case StoredType::u64:
      return widen_from<std::uint64_t>(to, from, count);
  }
}

/// An inexact result gets an odd last bit, so that rounding it again cannot meet a false tie.
inline float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (!is_finite(nearest) || opaque_number(nearest) == value) return nearest;
  const auto bits = bits_as<std::uint32_t>(nearest);
  return bits_as<float>((std::fabs(nearest) > std::fabs(value) ? bits - 1 : bits) | 1U);
}

template <class T>
index_t narrow_to(char* to, const double* from, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    const double value = from[i];
    T result{};
    if constexpr (kFloating<T>) {
      result = static_cast<T>(kShortFloat<T> ? rounded_to_odd(value) : value);
      if (is_finite(value) && !is_finite(static_cast<compute_t<T>>(result))) return i;
    } else {
      constexpr auto kLowest = static_cast<double>(std::numeric_limits<T>::lowest());
      constexpr auto kPastHighest =
          2 * static_cast<double>(1ULL << (std::numeric_limits<T>::digits - 1));
      if (!is_finite(value) || value < kLowest || value >= kPastHighest) return i;
      result = static_cast<T>(value);
      if (static_cast<double>(result) != value) return i;
    }
    set_element(to, i, result);
  }
  return count;
}

inline index_t narrow_elements(char* to, StoredType type, const double* from, index_t count) {
  switch (type) {
    case StoredType::f32:
      return narrow_to<float>(to, from, count);
    case StoredType::f64:
      return narrow_to<double>(to, from, count);
    case StoredType::f16:
      return narrow_to<float16>(to, from, count);
    case StoredType::bf16:
      return narrow_to<bfloat16>(to, from, count);
    case StoredType::i8:
      return narrow_to<std::int8_t>(to, from, count);
    case StoredType::u8:
      return narrow_to<std::uint8_t>(to, from, count);
    case StoredType::i32:
      return narrow_to<std::int32_t>(to, from, count);
    case StoredType::i64:
      return narrow_to<std::int64_t>(to, from, count);
    case StoredType::boolean:
      return narrow_to<bool>(to, from, count);
    case StoredType::i16:
      return narrow_to<std::int16_t>(to, from, count);
    case StoredType::u16:
      return narrow_to<std::uint16_t>(to, from, count);
    case StoredType::u32:
      return narrow_to<std::uint32_t>(to, from, count);
    case StoredType::u64:
      return narrow_to<std::uint64_t>(to, from, count);
  }
  return 0;
}

/// Stops at the first value that would change by more than floating rounding, and returns its
/// position, or else `count`.
inline index_t convert_elements(char* to, StoredType to_type, const char* from,
                                StoredType from_type, index_t count) {
  if (from_type == to_type) {
    std::memcpy(to, from, static_cast<std::size_t>(count * info_of(to_type).bytes));
    return count;
  }
  // The one other pair whose shared values a double does not hold.
  if ((from_type == StoredType::u64 && to_type == StoredType::i64) ||
      (from_type == StoredType::i64 && to_type == StoredType::u64)) {
    for (index_t i = 0; i < count; ++i) {
      const auto value = element_at<std::int64_t>(from, i);
      if (value < 0) return i;
      set_element(to, i, value);
    }
    return count;
  }
  constexpr index_t kBatch = 512;
  double wide[kBatch];
  for (index_t done = 0; done < count; done += kBatch) {
    const index_t batch = lesser(kBatch, count - done);
    widen_elements(wide, from + done * info_of(from_type).bytes, from_type, batch);
    const index_t fitted =
        narrow_elements(to + done * info_of(to_type).bytes, to_type, wide, batch);
    if (fitted < batch) return done + fitted;
  }
  return count;
}

inline std::string element_text(const char* element, StoredType type) {
  if (type == StoredType::i64) return text_of(element_at<std::int64_t>(element, 0));
  if (type == StoredType::u64) return text_of(element_at<std::uint64_t>(element, 0));
  double value = 0;
  widen_elements(&value, element, type, 1);
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.17g", value);
  return digits;
}

}  // namespace gnomon::detail
