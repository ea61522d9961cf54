#pragma once

#include <string>

#include <gnomon/core/shape.hpp>
#include <gnomon/interop/number_text.hpp>

// Which elements NumPy shows of an array, and how it lays them out.
namespace gnomon::detail {

/// What a shortened axis shows at each end.
inline constexpr index_t kEdgeItems = 3;

template <int N>
Shape<N> shown_shape(Shape<N> shape) {
  constexpr index_t kMostShownWhole = 1000;
  const index_t longest = shape.size() > kMostShownWhole ? 2 * kEdgeItems : kMaxElements;
  for (int axis = 0; axis < N; ++axis) shape[axis] = lesser(shape[axis], longest);
  return shape;
}

/// Brackets the words of the shown elements, which are in row-major order.
class ArrayText {
 public:
  static std::string of(const WordList& words, NumberList shape, NumberList shown) {
    if (shape.count == 0) return words[0];
    ArrayText array(words, shape, shown);
    array.write_axis(0);
    return array.text_;
  }

 private:
  static constexpr std::size_t kLineWidth = 75;

  ArrayText(const WordList& words, NumberList shape, NumberList shown)
      : next_(words.data()), shape_(shape), shown_(shown) {}

  void write_axis(int axis) {
    const bool is_last = axis + 1 == shape_.count;
    const bool shortened = shown_.values[axis] < shape_.values[axis];
    text_ += '[';
    for (index_t item = 0; item < shown_.values[axis]; ++item) {
      if (shortened && item == kEdgeItems) {
        separate(axis, sizeof "..." - 1);
        text_ += "...";
      }
      if (item > 0) separate(axis, next_->size());
      is_last ? void(text_ += *next_++) : write_axis(axis + 1);
    }
    text_ += ']';
  }

  /// Comes before an item, which on the last axis is a word of `width`.
  void separate(int axis, std::size_t width) {
    const auto inner_axes = static_cast<std::size_t>(shape_.count - 1 - axis);
    const auto indent = static_cast<std::size_t>(axis) + 1;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    // Each line leaves room for all the closing brackets.
    if (inner_axes == 0 && column + 1 + width + indent <= kLineWidth) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(greater<std::size_t>(inner_axes, 1), '\n').append(indent, ' ');
  }

  const std::string* next_;
  NumberList shape_;
  NumberList shown_;
  std::string text_;
};

}  // namespace gnomon::detail
