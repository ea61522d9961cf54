#pragma once

#include <fstream>
#include <map>
#include <sstream>

#include "tensors.hpp"

// Reads the reference cases in test/vectors, whose README gives the format.
namespace support {

struct CaseTensor {
  std::string type;
  std::vector<index_t> extents;
  Values reals;
  /// For integer types, some of whose values pass 2^53. Those of `uint64_t` wrap.
  std::vector<std::int64_t> integers;
  double relative = 0;
  double absolute = 0;

  int rank() const { return static_cast<int>(extents.size()); }

  /// With leading axes of extent 1 up to rank N, so that few ranks need compiling.
  template <int N>
  Shape<N> shape() const {
    BOOST_TEST_REQUIRE(rank() <= N);
    Shape<N> result;
    for (int axis = 0; axis < N; ++axis) {
      result[axis] = axis < N - rank() ? 1 : extents[extents.size() - (N - axis)];
    }
    return result;
  }

  /// The same axis after `shape<N>`. One that does not exist still does not.
  int axis_in(int new_rank, double axis) const {
    const int given = static_cast<int>(axis);
    if (given >= 0) return given + new_rank - rank();
    return given < -rank() ? given - (new_rank - rank()) : given;
  }

  template <class xpu, int N, class T>
  gnomon::TensorContainer<xpu, N, T> on() const {
    return integers.empty() ? tensor_of<xpu, T>(shape<N>(), reals)
                            : tensor_of<xpu, T>(shape<N>(), integers);
  }
};

template <class Container>
Container sevens_of(Shape<Container::rank> shape) {
  return tensor_of<typename Container::device_type, typename Container::value_type>(
      shape, Values(static_cast<std::size_t>(shape.size()), 7));
}

template <class Container>
void check_added_to_sevens(const Container& sums, Values result) {
  for (double& value : result) value += 7;
  CHECK_VALUES(sums, result, 1e-4, 1e-4);
}

/// Into a tensor of 7s, `kAddTo` gives 7 plus the result everywhere, and `kNullOp` changes nothing.
/// This is compiled for each formula, and so it leaves the rest to the two above.
template <gnomon::Expression E>
void check_requests(const E& expression, const Values& result) {
  auto sevens = sevens_of<decltype(gnomon::eval(expression))>(expression.shape());
  for (const gnomon::OpReq req : {gnomon::kAddTo, gnomon::kNullOp}) {
    assign(sevens, req, expression);
    check_added_to_sevens(sevens, result);
  }
}

struct Case {
  std::string name;
  std::map<std::string, std::vector<std::string>> options;
  std::map<std::string, CaseTensor> tensors;
  std::string throws;
  /// The numbers after the error's name, such as a matrix and its pivot.
  std::vector<index_t> error_details;

  const CaseTensor& operator[](const std::string& tensor) const { return tensors.at(tensor); }

  Values numbers(const std::string& key) const {
    Values result;
    for (const std::string& word : options.at(key)) {
      result.push_back(std::strtod(word.c_str(), nullptr));
    }
    return result;
  }

  double number(const std::string& key, double otherwise) const {
    return options.contains(key) ? numbers(key).at(0) : otherwise;
  }
  std::string word(const std::string& key) const {
    return options.contains(key) ? options.at(key).at(0) : "";
  }

  /// In a case that throws, this only evaluates.
  template <gnomon::Expression E>
  void expect(const std::string& tensor, const E& expression) const {
    const auto got = gnomon::to_cpu(expression);
    if (!throws.empty()) return;
    compare(got, tensors.at(tensor));
    if constexpr (!std::is_integral_v<typename E::value_type>) {
      check_requests(expression, tensors.at(tensor).reals);
    }
  }

  template <int N, class T>
  static void compare(const gnomon::TensorContainer<cpu, N, T>& got, const CaseTensor& wanted) {
    BOOST_TEST(got.shape() == wanted.shape<N>());
    if constexpr (std::is_integral_v<T>) {
      BOOST_TEST(
          (std::vector<std::int64_t>(got.data(), got.data() + got.size()) == wanted.integers));
    } else {
      const double factor = std::is_same_v<T, double> ? 1e-4 : 1;
      BOOST_TEST(difference(Values(got.data(), got.data() + got.size()), wanted.reals,
                            wanted.relative * factor, wanted.absolute * factor) == "");
    }
  }
};

inline CaseTensor read_tensor(std::istream& header, std::istream& file) {
  CaseTensor tensor;
  std::size_t rank = 0;
  header >> tensor.type >> rank;
  tensor.extents.resize(rank);
  for (index_t& extent : tensor.extents) header >> extent;
  std::string line;
  std::getline(file, line);
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    tensor.reals.push_back(std::strtod(word.c_str(), nullptr));
    if (!tensor.type.starts_with("float"))
      tensor.integers.push_back(static_cast<std::int64_t>(std::stoull(word)));
  }
  return tensor;
}

inline std::vector<Case> read_cases(const std::string& operation) {
  std::ifstream file(GNOMON_TEST_VECTORS "/" + operation + ".txt");
  std::vector<Case> cases;
  double relative = 0;
  double absolute = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string kind;
    std::string name;
    words >> kind;
    if (kind == "tolerance") words >> relative >> absolute;
    words >> name;
    if (kind == "case") cases.emplace_back().name = name;
    if (kind == "throws") {
      cases.back().throws = name;
      for (index_t number = 0; words >> number;) cases.back().error_details.push_back(number);
    } else if (kind == "option") {
      auto& list = cases.back().options[name];
      for (std::string word; words >> word;) list.push_back(word);
    } else if (kind == "tensor" || kind == "expect") {
      CaseTensor& tensor = cases.back().tensors[name] = read_tensor(words, file);
      tensor.relative = relative;
      tensor.absolute = absolute;
    }
  }
  BOOST_TEST_REQUIRE(!cases.empty());
  return cases;
}

/// Runs `body(case, T{})` for each case in `float` and in `double`.
template <class Body>
void for_each_case_and_type(const std::string& operation, const Body& body) {
  for (const Case& one : read_cases(operation)) {
    BOOST_TEST_CONTEXT(one.name << " in float") { body(one, 0.0F); }
#if !defined(GNOMON_TEST_FLOAT_CASES_ONLY)
    BOOST_TEST_CONTEXT(one.name << " in double") { body(one, 0.0); }
#endif
  }
}

/// The same, and checks that each throws what it should.
template <class Body>
void for_each_case(const std::string& operation, const Body& body) {
  for_each_case_and_type(operation, [&](const Case& one, auto zero) {
    std::string thrown;
    try {
      body(one, zero);
    } catch (const gnomon::ShapeError&) {
      thrown = "ShapeError";
    } catch (const gnomon::IndexError&) {
      thrown = "IndexError";
    }
    BOOST_TEST(thrown == one.throws);
  });
}

/// Calls `body` with labels, lengths or indices: floating ones as `float`, the others as `int64_t`.
template <class xpu, int N, class Body>
void with_indices(const CaseTensor& tensor, const Body& body) {
  if (tensor.type == "float32") {
    body(tensor.on<xpu, N, float>());
  } else {
    body(tensor.on<xpu, N, std::int64_t>());
  }
}

/// Calls `body(constant)` with a rank from `kFrom` to `kTo` as a compile-time `value`.
template <int kFrom, int kTo, class Body>
void with_rank(std::size_t rank, const Body& body) {
  if (static_cast<int>(rank) == kFrom) return body(std::integral_constant<int, kFrom>{});
  if constexpr (kFrom < kTo) {
    with_rank<kFrom + 1, kTo>(rank, body);
  } else {
    BOOST_ERROR("no code for rank " << rank);
  }
}

}  // namespace support
