// gnomon's side of the benchmark of models: one job, in a process of its own. For each number on
// its input it runs the job so many times, and prints a line with the seconds of each.
#include <chrono>
#include <functional>
#include <iostream>

#include "../../examples/gpt2/model.hpp"

using namespace gnomon;

namespace {

/// It returns a result for PyTorch to compare with its own.
using Job = std::function<TensorContainer<cpu, 1>()>;
using Clock = std::chrono::steady_clock;

/// When the last job had its result, before it made the copy that it returns.
Clock::time_point end;

template <int N>
TensorContainer<cpu, 1> finished(const TensorContainer<cpu, N>& result) {
  end = Clock::now();
  return result.reshape(Shape{-1});
}

template <class T>
Job generation(const CheckpointReader& weights, const CheckpointReader& inputs, bool decodes) {
  const auto tokens = inputs.load<cpu, 2, index_t>("tokens");
  const index_t prompt = inputs.load<cpu, 0, index_t>("prompt").item();
  const gpt2::Model<cpu, T> model(weights);
  auto cache = model.cache_for(1, tokens.size(1));
  (void)model.next_logits(tokens.slice(1, 0, prompt), cache);
  return [=]() mutable {
    cache.length = decodes ? prompt : 0;
    if (!decodes) return finished(model.next_logits(tokens.slice(1, 0, prompt), cache));
    TensorContainer<cpu, 2> logits;
    for (index_t at = prompt; at < tokens.size(1); ++at) {
      logits = model.next_logits(tokens.slice(1, at, at + 1), cache);
    }
    return finished(logits);
  };
}

Job fine_tuning(const CheckpointReader& weights, const CheckpointReader& inputs) {
  const gpt2::Model<cpu> model(weights);
  const Parameters<cpu> parameters = model.parameters();
  const auto adam =
      std::make_shared<Adam<cpu>>(parameters, AdamOptions{.rate = 5e-5, .weight_decay = 0.01});
  return [=, tokens = inputs.load<cpu, 2, index_t>("tokens")] {
    Random unused(0);
    Tape tape;
    const Variable<cpu, 0> loss = model.loss(tokens, unused, 0);
    tape.backward(loss, parameters);
    adam->step();
    return finished(eval(loss.value()));
  };
}

/// The products of decoding one token, and nothing else.
Job products_alone(const CheckpointReader& weights, const CheckpointReader& inputs) {
  std::vector<TensorContainer<cpu, 2>> matrices;
  for (const std::string& name : weights.names()) {
    if (weights.shape(name).size() == 2 && name.find(".h.") != std::string::npos) {
      matrices.push_back(weights.load<cpu, 2>(name));
    }
  }
  const auto words = weights.load<cpu, 2>("transformer.wte.weight");
  const auto x = inputs.load<cpu, 2>("x");
  const TensorContainer<cpu, 2> y(Shape{1, words.size(0)});
  return [=] {
    for (const auto& w : matrices) y.slice(1, 0, w.size(1)) = dot(x.slice(1, 0, w.size(0)), w);
    y = dot(x.slice(1, 0, words.size(1)), words.transpose());
    return finished(y);
  };
}

/// The result is assigned to one container again and again.
template <class Formula>
Job assignment(const Formula& formula) {
  return [=, y = eval(formula())] {
    y = formula();
    return finished(y);
  };
}

template <int N, class T>
Job product(const CheckpointReader& inputs) {
  const bool is_transposed = inputs.load<cpu, 0, bool>("transposed").item();
  return assignment([=, x = inputs.load<cpu, N>("x"), w = inputs.load<cpu, 2, T>("w")] {
    return dot(x, is_transposed ? w.transpose() : w.transpose({0, 1}));
  });
}

Job job_of(const std::string& kind, const CheckpointReader& weights,
           const CheckpointReader& inputs) {
  if (kind == "decode" || kind == "prefill")
    return generation<float>(weights, inputs, kind == "decode");
  if (kind == "decode_bfloat16") return generation<bfloat16>(weights, inputs, true);
  if (kind == "fine_tune") return fine_tuning(weights, inputs);
  if (kind == "products") return products_alone(weights, inputs);
  if (kind == "dot") return product<3, float>(inputs);
  if (kind == "dot_bfloat16") return product<3, bfloat16>(inputs);
  if (kind == "dot_int8") return product<3, std::int8_t>(inputs);
  if (kind == "dot_batch") {
    return assignment(
        [x = inputs.load<cpu, 3>("x"), w = inputs.load<cpu, 3>("w")] { return dot(x, w); });
  }
  if (kind == "attention") {
    return assignment(
        [q = inputs.load<cpu, 4>("q"), k = inputs.load<cpu, 4>("k"), v = inputs.load<cpu, 4>("v")] {
          return attention(q, k, v, {.causal = true});
        });
  }
  const auto settings = inputs.load<cpu, 1, index_t>("stride_pad_groups");
  const ConvOptions options{.stride = settings[0], .pad = settings[1], .groups = settings[2]};
  return assignment([=, x = inputs.load<cpu, 4>("x"), w = inputs.load<cpu, 4>("w")] {
    return conv(x, w, options);
  });
}

}  // namespace

// The arguments are the kind of job, the model's file, a file of inputs, and one for the first
// result.
int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  const Job job = job_of(argv[1], CheckpointReader(argv[2]), CheckpointReader(argv[3]));
  save_checkpoint(argv[4], {{"result", job()}});
  std::cout << "ready\n" << std::flush;
  for (int calls = 0; std::cin >> calls;) {
    for (int call = 0; call < calls; ++call) {
      const auto start = Clock::now();
      (void)job();
      std::cout << std::chrono::duration<double>(end - start).count() << ' ';
    }
    std::cout << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
