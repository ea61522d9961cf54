#pragma once

#include <set>

#include <gnomon/array.hpp>

#include "support/vectors.hpp"

namespace arrays {

using namespace gnomon;
using namespace support;

/// One case of `vectors/array.txt`, each of whose results must be checked.
class NumPyCase {
 public:
  explicit NumPyCase(const std::string& name) {
    for (const Case& one : read_cases("array")) {
      if (one.name == name) case_ = one;
    }
    BOOST_TEST_REQUIRE(case_.name == name);
  }

  template <class xpu, int N, class T = float>
  TensorContainer<xpu, N, T> input(const std::string& name) {
    used_.insert(name);
    return case_[name].on<xpu, N, T>();
  }

  /// Integers must have NumPy's type. Floating values may be off by 4 units in the last place, and
  /// a zero must have NumPy's sign.
  template <Expression E>
  void operator()(const std::string& name, const E& expression) {
    compare(name, to_cpu(expression), true);
  }

  template <Expression E>
  void ignoring_signs(const std::string& name, const E& expression) {
    compare(name, to_cpu(expression), false);
  }

  /// For a sum that cancels: its rounding is that of terms of this size.
  void has_terms_of(const std::string& name, double size) {
    case_.tensors.at(name).absolute = size;
  }

  void check_all_were_used() const {
    for (const auto& [name, tensor] : case_.tensors) {
      BOOST_TEST_CONTEXT(name) { BOOST_TEST(used_.contains(name)); }
    }
  }

 private:
  template <int N, class T>
  void compare(const std::string& name, const TensorContainer<cpu, N, T>& got,
               [[maybe_unused]] bool has_signed_zeros) {
    used_.insert(name);
    const CaseTensor& wanted = case_[name];
    BOOST_TEST_CONTEXT(case_.name << ": " << name) {
      BOOST_TEST(wanted.rank() == N);
      BOOST_TEST(got.shape() == wanted.shape<N>());
      if constexpr (std::is_integral_v<T>) {
        const std::string type =
            detail::text_of(std::is_signed_v<T> ? "int" : "uint", 8 * sizeof(T));
        BOOST_TEST((std::is_same_v<T, bool> ? "bool" : type) == wanted.type);
        BOOST_TEST(first_difference(support::elements_of<std::int64_t>(got), wanted.integers) ==
                   "");
      } else {
        BOOST_TEST(wanted.type.starts_with("float"));
        Values rounded = wanted.reals;
        for (double& value : rounded) value = static_cast<compute_t<T>>(value);
        compare_reals(support::elements_of<double>(got), rounded, finfo<compute_t<T>>(),
                      wanted.absolute, has_signed_zeros);
      }
    }
  }

  static std::string first_difference(const std::vector<std::int64_t>& got,
                                      const std::vector<std::int64_t>& wanted) {
    if (got.size() != wanted.size()) return "the sizes differ";
    const auto [ours, theirs] = std::mismatch(got.begin(), got.end(), wanted.begin());
    if (ours == got.end()) return "";
    return detail::text_of("element ", ours - got.begin(), " is ", *ours, " instead of ", *theirs);
  }

  static void compare_reals(const Values& got, const Values& wanted, detail::FloatInfo type,
                            double term_size, bool has_signed_zeros) {
    BOOST_TEST(
        difference(got, wanted, 4 * type.eps, type.eps * (type.smallest_normal + term_size)) == "");
    for (std::size_t i = 0; has_signed_zeros && i < std::min(got.size(), wanted.size()); ++i) {
      if (wanted[i] == 0 && std::signbit(got[i]) != std::signbit(wanted[i]))
        BOOST_ERROR("the sign of element " << i);
    }
  }

  Case case_;
  std::set<std::string> used_;
};

}  // namespace arrays
