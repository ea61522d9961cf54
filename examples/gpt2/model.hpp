#pragma once

#include <array>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <gnomon/autograd.hpp>
#include <gnomon/checkpoint_reader.hpp>
#include <gnomon/layers.hpp>

namespace gpt2 {

using namespace gnomon;

/// (sequences, positions)
template <class xpu>
using Tokens = Tensor<xpu, 2, const index_t>;

/// The keys and values of the tokens so far.
template <class xpu>
struct Cache {
  /// (layers, sequences, heads, positions, features)
  TensorContainer<xpu, 5> keys;
  TensorContainer<xpu, 5> values;
  index_t length = 0;
};

/// GPT-2 from its published file. Its matrices have elements of T, and all else is `float`.
template <class xpu, class T = float>
class Model {
 public:
  /// (sequences, positions, features)
  using Activations = Variable<xpu, 3>;

  /// The file does not say how many heads there are. Every published size has 64 features in each.
  explicit Model(const CheckpointReader& file, index_t heads = 0)
      : prefix_(file.contains("wte.weight") ? "" : "transformer."),
        words_(read<2, T>(file, "wte.weight")),
        positions_(read<2>(file, "wpe.weight")),
        last_norm_(norm(file, "ln_f")),
        heads_(heads > 0 ? heads : width() / 64) {
    if (heads_ == 0 || width() % heads_ != 0) {
      throw std::runtime_error("the heads must divide the model's width: pass --heads");
    }
    for (std::string name = "h.0."; file.contains(prefix_ + name + "ln_1.weight");
         name = "h." + std::to_string(layers_.size()) + ".") {
      layers_.push_back({norm(file, name + "ln_1"), linear(file, name + "attn.c_attn"),
                         linear(file, name + "attn.c_proj"), norm(file, name + "ln_2"),
                         linear(file, name + "mlp.c_fc"), linear(file, name + "mlp.c_proj")});
    }
  }

  index_t width() const { return words_.size(1); }
  index_t context() const { return positions_.size(0); }

  void check_length(index_t tokens) const {
    if (tokens > context())
      throw std::runtime_error("the model takes at most " + std::to_string(context()) + " tokens");
  }

  /// Under their names in the file. Listing them gives each a gradient, which inference never
  /// needs.
  Parameters<xpu> parameters() const {
    Parameters<xpu> all;
    for (const auto& add_to : listers_) add_to(all);
    return all;
  }

  Cache<xpu> cache_for(index_t sequences, index_t length) const {
    const Shape shape{layers_.size(), sequences, heads_, length, width() / heads_};
    return {TensorContainer<xpu, 5>(shape), TensorContainer<xpu, 5>(shape)};
  }

  /// The logits of the token after these, which follow those in the cache and join them.
  TensorContainer<xpu, 2> next_logits(Tokens<xpu> tokens, Cache<xpu>& cache) const {
    const index_t first = cache.length;
    const index_t end = first + tokens.size(1);
    const auto attend = [&](index_t layer, const Activations& projected) -> Activations {
      const auto keys = cache.keys[layer].slice(2, 0, end);
      const auto values = cache.values[layer].slice(2, 0, end);
      const auto parts = split(projected.value());
      tie(keys.slice(2, first, end), values.slice(2, first, end)) = std::tuple(parts[1], parts[2]);
      return joined(attention(parts[0], keys, values, {.causal = true, .offset = first}));
    };
    const Activations h = transform(tokens, first, attend, [](Activations& /*branch*/) {});
    cache.length = end;
    return dot(normalised(h, last_norm_).value().transpose({1, 0, 2})[-1],
               words_.value().transpose());
  }

  /// The mean cross-entropy of each token after the first, given those before it.
  Variable<xpu, 0> loss(Tokens<xpu> tokens, Random& random, double dropout_rate) const {
    const auto attend = [&](index_t /*layer*/, const Activations& projected) -> Activations {
      const auto parts = split(projected);
      return joined(attention(parts[0], parts[1], parts[2], {.causal = true}));
    };
    const auto drop = [&](Activations& branch) {
      if (dropout_rate > 0) branch = dropout(random, branch, {dropout_rate});
    };
    const index_t length = tokens.size(1);
    const Activations h = transform(tokens.slice(1, 0, length - 1), 0, attend, drop);
    const Activations logits = dot(normalised(h, last_norm_), words_.transpose());
    return mean(softmax_cross_entropy(logits, tokens.slice(1, 1, length)));
  }

 private:
  struct Norm {
    Variable<xpu, 1> gain;
    Variable<xpu, 1> bias;
  };

  struct Linear {
    /// (inputs, outputs)
    Variable<xpu, 2, T> weight;
    Variable<xpu, 1> bias;
  };

  struct Layer {
    Norm before_attention;
    Linear to_heads;
    Linear from_heads;
    Norm before_mlp;
    Linear up;
    Linear down;
  };

  template <class Attend, class Drop>
  Activations transform(Tokens<xpu> tokens, index_t first, const Attend& attend,
                        const Drop& drop) const {
    check_length(first + tokens.size(1));
    Activations h = take(words_, tokens) + positions_.slice(0, first, first + tokens.size(1));
    drop(h);
    const auto add_branch = [&](Activations branch) {
      drop(branch);
      h += branch;
    };
    index_t index = 0;
    for (const Layer& layer : layers_) {
      const Activations projected = applied(normalised(h, layer.before_attention), layer.to_heads);
      add_branch(applied(attend(index++, projected), layer.from_heads));
      const Activations wide = dot(normalised(h, layer.before_mlp), layer.up.weight);
      add_branch(applied(gelu(wide + layer.up.bias, {.approximate = true}), layer.down));
    }
    return h;
  }

  static Activations normalised(const Activations& x, const Norm& by) {
    return layer_norm(x, by.gain, by.bias);
  }
  static Activations applied(const Activations& x, const Linear& by) {
    return dot(x, by.weight) + by.bias;
  }

  /// q, k and v, each (sequences, heads, positions, features).
  auto split(const auto& projected) const {
    const Shape apart{projected.size(0), projected.size(1), heads_, width() / heads_};
    const auto part = [&](index_t index) {
      const auto features = projected.slice(2, index * width(), (index + 1) * width());
      return transpose(reshape(features, apart), {0, 2, 1, 3});
    };
    return std::array{part(0), part(1), part(2)};
  }

  auto joined(const auto& heads) const {
    return reshape(transpose(heads, {0, 2, 1, 3}), Shape{heads.size(0), heads.size(2), width()});
  }

  template <int N, class Element = float>
  Variable<xpu, N, Element> read(const CheckpointReader& file, const std::string& name) {
    const Variable<xpu, N, Element> variable = file.load<xpu, N, Element>(prefix_ + name);
    listers_.push_back(
        [variable, full = prefix_ + name](Parameters<xpu>& all) { all.add(full, variable); });
    return variable;
  }

  Norm norm(const CheckpointReader& file, const std::string& name) {
    return {read<1>(file, name + ".weight"), read<1>(file, name + ".bias")};
  }

  Linear linear(const CheckpointReader& file, const std::string& name) {
    return {read<2, T>(file, name + ".weight"), read<1>(file, name + ".bias")};
  }

  std::string prefix_;
  std::vector<std::function<void(Parameters<xpu>&)>> listers_;
  Variable<xpu, 2, T> words_;
  Variable<xpu, 2> positions_;
  Norm last_norm_;
  index_t heads_;
  std::vector<Layer> layers_;
};

}  // namespace gpt2
