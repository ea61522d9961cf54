// Each layer and its gradients against PyTorch's.
#include <gnomon/autograd.hpp>
#include <gnomon/layers.hpp>

#include "support/vectors.hpp"

using namespace gnomon;
using namespace support;

namespace {

template <class xpu, int N, class T>
struct Operand {
  const char* name;
  Variable<xpu, N, T> variable;

  Operand(const Case& one, const char* given) : name(given), variable(one[given].on<xpu, N, T>()) {}
};

/// With plain tensors, and then with variables.
template <class Layer, class xpu, class T, int... N>
void check_layer(const Case& one, const Layer& layer, const Operand<xpu, N, T>&... operands) {
  const auto y = to_cpu(layer(operands.variable.value()...));
  Case::compare(y, one["y"]);
  constexpr int kRank = decltype(y)::rank;
  Tape tape;
  const Variable<xpu, kRank, T> recorded = layer(operands.variable...);
  Case::compare(to_cpu(recorded.value()), one["y"]);
  tape.backward(sum(recorded * one["dy"].on<xpu, kRank, T>()), operands.variable...);
  (Case::compare(to_cpu(operands.variable.grad()), one[std::string("d") + operands.name]), ...);
}

detail::PerAxis per_axis(const Case& one, const std::string& key, index_t otherwise) {
  if (!one.options.contains(key)) return otherwise;
  detail::PerAxis result;
  for (const double value : one.numbers(key))
    result.values[result.count++] = static_cast<index_t>(value);
  return result;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(layer_cases)

BOOST_AUTO_TEST_CASE_TEMPLATE(of_norms, xpu, Devices) {
  const auto for_gain = [](const Case& one, const auto& check) {
    with_rank<1, 2>(one["gain"].extents.size(),
                    [&](auto rank) { check(rank, NormOptions{one.number("epsilon", 0)}); });
  };
  for_each_case("layer_norm", [&]<class T>(const Case& one, T /*zero*/) {
    for_gain(one, [&](auto rank, NormOptions options) {
      using Gain = Operand<xpu, decltype(rank)::value, T>;
      check_layer(
          one, [&](const auto&... each) { return layer_norm(each..., options); },
          Operand<xpu, 3, T>(one, "x"), Gain(one, "gain"), Gain(one, "bias"));
    });
  });
  for_each_case("rms_norm", [&]<class T>(const Case& one, T /*zero*/) {
    for_gain(one, [&](auto rank, NormOptions options) {
      check_layer(
          one, [&](const auto&... each) { return rms_norm(each..., options); },
          Operand<xpu, 3, T>(one, "x"), Operand<xpu, decltype(rank)::value, T>(one, "gain"));
    });
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_batch_norm, xpu, Devices) {
  for_each_case("batch_norm", [&]<class T>(const Case& one, T /*zero*/) {
    const BatchNormOptions options{one.number("training", 0) != 0, one.number("momentum", 0),
                                   one.number("epsilon", 0)};
    TensorContainer<xpu, 1, T> means;
    TensorContainer<xpu, 1, T> variances;
    const auto layer = [&](const auto& x, const auto& gain, const auto& bias) {
      means = one["mean"].on<xpu, 1, T>();
      variances = one["variance"].on<xpu, 1, T>();
      return batch_norm(x, means, variances, gain, bias, options);
    };
    check_layer(one, layer, Operand<xpu, 4, T>(one, "x"), Operand<xpu, 1, T>(one, "gain"),
                Operand<xpu, 1, T>(one, "bias"));
    const auto owning = batch_norm(one["x"].on<xpu, 4, T>(), one["mean"].on<xpu, 1, T>(),
                                   one["variance"].on<xpu, 1, T>(), one["gain"].on<xpu, 1, T>(),
                                   one["bias"].on<xpu, 1, T>(), options);
    Case::compare(to_cpu(owning), one["y"]);
    // A forward and a backward pass have moved them once.
    Case::compare(to_cpu(means), one["new_mean"]);
    Case::compare(to_cpu(variances), one["new_variance"]);
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_silu_and_rope, xpu, Devices) {
  for_each_case("silu", [&]<class T>(const Case& one, T /*zero*/) {
    check_layer(one, [](const auto& x) { return silu(x); }, Operand<xpu, 3, T>(one, "x"));
  });
  for_each_case("rope", [&]<class T>(const Case& one, T /*zero*/) {
    const RopeOptions options{static_cast<index_t>(one.number("offset", 0)), one.number("base", 0),
                              one.number("interleaved", 0) != 0};
    check_layer(one, [&](const auto& x) { return rope(x, options); }, Operand<xpu, 3, T>(one, "x"));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_topk, xpu, Devices) {
  for_each_case("topk", [&]<class T>(const Case& one, T /*zero*/) {
    const auto best = [&](const auto& x) {
      return topk(x, static_cast<index_t>(one.number("count", 0)),
                  {one["x"].axis_in(3, one.number("axis", 0)), one.number("largest", 0) != 0});
    };
    const Operand<xpu, 3, T> x(one, "x");
    check_layer(one, [&](const auto& input) { return std::get<0>(best(input)); }, x);
    one.expect("positions", std::get<1>(best(x.variable.value())));
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_conv, xpu, Devices) {
  for_each_case("conv", [&]<class T>(const Case& one, T /*zero*/) {
    const ConvOptions options{per_axis(one, "stride", 1), per_axis(one, "pad", 0),
                              per_axis(one, "dilation", 1),
                              static_cast<index_t>(one.number("groups", 1))};
    with_rank<3, 5>(one["x"].extents.size(), [&](auto rank) {
      using Images = Operand<xpu, decltype(rank)::value, T>;
      check_layer(
          one, [&](const auto& x, const auto& w) { return conv(x, w, options); }, Images(one, "x"),
          Images(one, "w"));
    });
  });
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_attention, xpu, Devices) {
  for_each_case("attention", [&]<class T>(const Case& one, T /*zero*/) {
    AttentionOptions options{one.number("causal", 0) != 0,
                             static_cast<index_t>(one.number("offset", 0))};
    if (one.options.contains("scale")) options.scale = one.number("scale", 0);
    const auto check = [&](const auto&... mask) {
      using Heads = Operand<xpu, 4, T>;
      check_layer(
          one, [&](const auto&... each) { return attention(each..., mask..., options); },
          Heads(one, "q"), Heads(one, "k"), Heads(one, "v"));
    };
    if (!one.tensors.contains("mask")) return check();
    one["mask"].integers.empty() ? check(one["mask"].on<xpu, 4, T>())
                                 : check(one["mask"].on<xpu, 4, bool>());
  });
}

BOOST_AUTO_TEST_SUITE_END()
