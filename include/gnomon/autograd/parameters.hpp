#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include <gnomon/autograd/variable.hpp>
#include <gnomon/core/element_type.hpp>
#include <gnomon/io/named_tensor.hpp>

namespace gnomon {
namespace detail {

/// A variable of any rank and type in `Parameters`.
template <class xpu>
struct Parameter {
  template <int N, class T>
  Parameter(std::string given, const Variable<xpu, N, T>& variable,
            SourceLocation caller = SourceLocation::current())
      : name(std::move(given)),
        value(VariableAccess::value_of(variable, {"Parameters", caller})),
        region(Region::of(variable.extents)),
        type(element_type_of<T>()),
        listing(VariableAccess::listing_of(variable).lock()) {
    if (listing != nullptr) return;
    listing = std::make_shared<const std::string>(name);
    VariableAccess::listing_of(variable) = listing;
  }

  /// Calls `body(value, gradient)` with both as vectors.
  template <class Body>
  void visit(const Body& body) const {
    dispatch<float, double, float16, bfloat16>(type, [&]<class T>(T /*element*/) {
      const Gradient& gradient = *value.gradient;
      const Shape flat{gradient.size};
      body(view_of<xpu, T>(*value.storage, flat),
           Tensor<xpu, 1, compute_t<T>>(static_cast<compute_t<T>*>(gradient.kept.get()), flat,
                                        gradient.stream.ref));
    });
  }

  /// An entry of a checkpoint, in which a vector has the parameter's shape.
  template <class T>
  NamedTensor in_checkpoint(std::string full_name, const Tensor<xpu, 1, T>& elements) const {
    ErasedTensor tensor = erased(elements);
    tensor.view.rank = region.rank;
    tensor.view.extent = region.extents;
    tensor.view = tensor.view.packed_at(tensor.view.data);
    return {std::move(full_name), tensor};
  }

  std::string name;
  Value value;
  Region region;
  ElementType type;
  /// While this lives, the handle that was listed cannot be repointed.
  std::shared_ptr<const std::string> listing;
};

struct ParametersAccess {
  static const auto& list_of(const auto& parameters) { return parameters.list_; }
};

}  // namespace detail

/// Named variables of any ranks and types, which are trained together. A copy lists the same ones.
template <class xpu>
class Parameters {
 public:
  Parameters() = default;

  Parameters(std::initializer_list<detail::Parameter<xpu>> variables,
             SourceLocation caller = SourceLocation::current()) {
    for (const auto& parameter : variables) append(parameter, {"Parameters", caller});
  }

  /// From now on the variable has a gradient, of zeros at first.
  template <int N, class T>
  void add(std::string name, const Variable<xpu, N, T>& variable,
           SourceLocation caller = SourceLocation::current()) {
    append({std::move(name), variable, caller}, {"add", caller});
  }

  /// Calls `body(name, value, gradient)` for each, with both as vectors. It is compiled for all
  /// four floating types.
  template <class Body>
  void for_each(const Body& body) const {
    for (const auto& parameter : list_) {
      parameter.visit(
          [&](const auto& value, const auto& gradient) { body(parameter.name, value, gradient); });
    }
  }

  /// The values, for `save_checkpoint` and `load_checkpoint`. The entries borrow them.
  std::vector<NamedTensor> state(const std::string& prefix = "") const {
    std::vector<NamedTensor> entries;
    for (const auto& parameter : list_) {
      parameter.visit([&](const auto& value, const auto& /*gradient*/) {
        entries.push_back(parameter.in_checkpoint(prefix + parameter.name, value));
      });
    }
    return entries;
  }

 private:
  friend detail::ParametersAccess;

  void append(const detail::Parameter<xpu>& parameter, const detail::Call& call) {
    for (const auto& other : list_) {
      if (other.name == parameter.name)
        call.fail<Error>("the name \"", other.name, "\" is given twice");
      if (other.value.gradient == parameter.value.gradient) {
        call.fail<Error>("\"", other.name, "\" and \"", parameter.name,
                         "\" are one variable, which each step would move twice: list it once");
      }
    }
    parameter.value.gradient->keep_zeros(call);
    list_.push_back(parameter);
  }

  std::vector<detail::Parameter<xpu>> list_;
};

}  // namespace gnomon
