#include <cstdlib>
#include <fstream>
#include <sstream>

#include "interop/support.hpp"

BOOST_AUTO_TEST_SUITE(printing)

template <class E>
std::string printed(const E& expression) {
  std::ostringstream out;
  out << expression;
  return out.str();
}

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream in(line);
  return {std::istream_iterator<std::string>(in), {}};
}

/// `head` is the type and the extents, and `values` repeat to fill them.
template <class T, int N = 4>
std::string printed_case(const std::vector<std::string>& head,
                         const std::vector<std::string>& values) {
  if constexpr (N > 0) {
    if (head.size() <= N) return printed_case<T, N - 1>(head, values);
  }
  Shape<N> shape;
  for (int axis = 0; axis < N; ++axis) shape[axis] = std::stoll(head[axis + 1]);
  const auto elements = std::make_unique<T[]>(shape.size());
  for (index_t i = 0; i < shape.size(); ++i) {
    const char* const text = values[i % values.size()].c_str();
    elements[i] = static_cast<T>(std::strtold(text, nullptr));
  }
  return printed(Tensor<cpu, N, T>(elements.get(), shape));
}

BOOST_AUTO_TEST_CASE(tensors_print_as_in_numpy) {
  const char* const other = std::getenv("GNOMON_TEST_PRINTED");
  std::ifstream file(other != nullptr ? other : GNOMON_TEST_VECTORS "/../interop/printed.txt");
  int cases = 0;
  for (std::string head, values; std::getline(file, head) && std::getline(file, values); ++cases) {
    std::string expected;
    for (std::string line; std::getline(file, line) && line != "end";) expected += line + "\n";
    const std::string type = words_of(head)[0];
    const auto print = type == "float16"   ? printed_case<float16>
                       : type == "float32" ? printed_case<float>
                       : type == "float64" ? printed_case<double>
                       : type == "bool"    ? printed_case<bool, 2>
                       : type == "int8"    ? printed_case<std::int8_t, 1>
                       : type == "uint8"   ? printed_case<std::uint8_t, 1>
                       : type == "int32"   ? printed_case<std::int32_t>
                                           : printed_case<std::int64_t>;
    BOOST_TEST_CONTEXT(head << ": " << values) {
      BOOST_TEST(print(words_of(head), words_of(values)) + "\n" == expected);
    }
  }
  BOOST_TEST(cases > 100);
}

// The strings below are NumPy's for the same formulas.
BOOST_AUTO_TEST_CASE_TEMPLATE(only_the_corners_of_a_formula_are_evaluated, xpu, Devices) {
  const auto x = counting_tensor<xpu>(Shape{7, 200});
  BOOST_TEST(printed(x * 0.5F + 1.0F) ==
             "[[  1.    1.5   2.  ...  99.5 100.  100.5]\n"
             " [101.  101.5 102.  ... 199.5 200.  200.5]\n"
             " [201.  201.5 202.  ... 299.5 300.  300.5]\n"
             " ...\n"
             " [401.  401.5 402.  ... 499.5 500.  500.5]\n"
             " [501.  501.5 502.  ... 599.5 600.  600.5]\n"
             " [601.  601.5 602.  ... 699.5 700.  700.5]]");
  const std::string row = "[101.  101.5 102.  ... 199.5 200.  200.5]";
  const std::string rows = row + "\n " + row + "\n " + row;
  BOOST_TEST(printed(broadcast_to(x[1] * 0.5F + 1.0F, Shape{index_t{1} << 40, 200})) ==
             "[" + rows + "\n ...\n " + rows + "]");
  BOOST_TEST(printed(x.slice({{0, 2}, {0, 3}}).transpose()) ==
             "[[  0. 200.]\n [  1. 201.]\n [  2. 202.]]");
}

BOOST_AUTO_TEST_CASE(bfloat16_prints_as_float_and_misuse_names_the_line) {
  gnomon::bfloat16 two[] = {0.1F, 3.0F};
  BOOST_TEST(printed(view_of(two)) == "[0.10009766 3.        ]");
  std::uint64_t largest[] = {~std::uint64_t{0}};
  BOOST_TEST(printed(view_of(largest)) == "[18446744073709551615]");

  std::ostringstream out;
  const TensorContainer<cpu, 1> unshaped;
  BOOST_CHECK_EXCEPTION(out << unshaped, ShapeError, names_this_line());
  BOOST_TEST(out.str().empty());
}

BOOST_AUTO_TEST_SUITE_END()
