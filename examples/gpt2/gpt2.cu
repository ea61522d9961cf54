// GPT-2 from its published weights. It reads token numbers from its input; `text.py` does the text.
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>

#include "../on_best_device.hpp"
#include "model.hpp"

using namespace gnomon;

namespace {

constexpr const char* kUsage = R"(usage: gpt2 generate|logits|train MODEL [OPTION VALUE]... <TOKENS
  for all:   --device cpu|gpu  --heads N  --type float|bfloat16
  generate:  --tokens 40  --top-k 40  --temperature 1  --seed 0  --stop TOKEN
  train:     --steps 100  --batch 4  --length 128  --rate 5e-5  --dropout 0.1  --seed 0
             --checkpoint gpt2-checkpoint.safetensors  --output gpt2-tuned.safetensors
)";

struct Options {
  std::string command;
  std::string model;
  std::string device;
  std::string type = "float";
  index_t heads = 0;
  std::uint64_t seed = 0;
  index_t tokens = 40;
  index_t top_k = 40;
  double temperature = 1;
  index_t stop = -1;
  index_t steps = 100;
  index_t batch = 4;
  index_t length = 128;
  double rate = 5e-5;
  double dropout = 0.1;
  std::string checkpoint = "gpt2-checkpoint.safetensors";
  std::string output = "gpt2-tuned.safetensors";

  /// False if the option is unknown, or the text is no value for it.
  bool set(const std::string& option, const std::string& text) {
    const auto is = [&]<class T>(const char* name, T& value) {
      if (option != name) return false;
      if constexpr (std::is_same_v<T, std::string>) {
        return !(value = text).empty();
      } else {
        std::istringstream number(text);
        return number >> value && number.eof() && text[0] != '-';
      }
    };
    return is("--device", device) || is("--type", type) || is("--heads", heads) ||
           is("--seed", seed) || is("--tokens", tokens) || is("--top-k", top_k) ||
           is("--temperature", temperature) || is("--stop", stop) || is("--steps", steps) ||
           is("--batch", batch) || is("--length", length) || is("--rate", rate) ||
           is("--dropout", dropout) || is("--checkpoint", checkpoint) || is("--output", output);
  }

  bool are_sound() const {
    return (command == "generate" || command == "logits" || command == "train") &&
           (device.empty() || device == "cpu" || device == "gpu") &&
           (type == "float" || type == "bfloat16") && top_k > 0 && temperature > 0 && batch > 0 &&
           length > 0;
  }
};

template <class xpu>
TensorContainer<xpu, 2, index_t> read_tokens() {
  const std::vector<index_t> numbers(std::istream_iterator<index_t>(std::cin), {});
  if (!std::cin.eof() || numbers.empty())
    throw std::runtime_error("the input must be token numbers, and at least one");
  TensorContainer<xpu, 2, index_t> tokens;
  copy(tokens, Tensor<cpu, 2, const index_t>(numbers.data(), Shape{1, numbers.size()}));
  return tokens;
}

/// Prints each new token as soon as it is known.
template <class xpu, class T>
void generate(const gpt2::Model<xpu, T>& model, gpt2::Tokens<xpu> prompt, const Options& options) {
  model.check_length(prompt.size() + std::min(options.tokens, model.context() + 1) - 1);
  auto cache = model.cache_for(1, prompt.size() + options.tokens);
  Random random(options.seed);
  const TensorContainer<xpu, 2, index_t> next(Shape{1, 1});
  TensorContainer<xpu, 2> best;
  TensorContainer<xpu, 2, index_t> candidates;
  for (index_t count = 0; count < options.tokens; ++count) {
    const auto logits = model.next_logits(count == 0 ? prompt : gpt2::Tokens<xpu>(next), cache);
    tie(best, candidates) = topk(logits, std::min(options.top_k, logits.size(1)));
    next = take_along(candidates, expand_dims(categorical(random, best / options.temperature), 1),
                      {.axis = 1});
    const index_t token = next.item();
    if (token == options.stop) return;
    std::cout << token << '\n' << std::flush;
  }
}

template <class xpu, class T>
void print_logits(const gpt2::Model<xpu, T>& model, gpt2::Tokens<xpu> prompt) {
  auto cache = model.cache_for(1, prompt.size());
  const auto logits = to_cpu(model.next_logits(prompt, cache));
  for (index_t token = 0; token < logits.size(); ++token) std::printf("%.6f\n", logits(0, token));
}

/// Each step takes the next windows of the text, and so the step's number is all that resuming
/// needs.
template <class xpu>
int train(const gpt2::Model<xpu>& model, gpt2::Tokens<xpu> text, const Options& options) {
  if (text.size() <= options.length) {
    throw std::runtime_error("the text has " + std::to_string(text.size()) +
                             " tokens, but needs more than --length");
  }
  const Parameters<xpu> parameters = model.parameters();
  Adam<xpu> adam(parameters, {.rate = options.rate, .weight_decay = 0.01});
  const bool resumes = std::filesystem::exists(options.checkpoint);
  if (resumes) {
    load_checkpoint(options.checkpoint, adam.state());
    std::printf("resuming after %d steps from %s\n", adam.steps(), options.checkpoint.c_str());
  }
  const index_t first = adam.steps();
  index_t step = first;
  const InterruptScope interrupts;
  try {
    const auto start = std::chrono::steady_clock::now();
    while (step < options.steps) {
      const auto starts = (arange(options.batch) + step * options.batch) * options.length %
                          (text.size() - options.length);
      const TensorContainer<xpu, 2, index_t> windows =
          take(text[0], expand_dims(starts, 1) + arange(options.length + 1));
      Random random(options.seed, static_cast<std::uint64_t>(step) << 40U);
      Tape tape;
      const Variable<xpu, 0> loss = model.loss(windows, random, options.dropout);
      tape.backward(loss, parameters);
      adam.step();
      ++step;
      const float value = loss.item();
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      std::cout << "step " << step << '/' << options.steps;
      std::printf("  loss %.6f  %.0f s left\n", value,
                  taken.count() * static_cast<double>(options.steps - step) /
                      static_cast<double>(step - first));
    }
    // If this fails, the checkpoint below still keeps the work.
    save_checkpoint(options.output, parameters.state());
  } catch (const Error& error) {
    if (step > first) {
      save_checkpoint(options.checkpoint, adam.state());
      std::printf("saved after %d steps to %s; run again to resume\n", static_cast<int>(step),
                  options.checkpoint.c_str());
    }
    if (const auto* interrupted = dynamic_cast<const Interrupted*>(&error))
      return 128 + interrupted->signal();
    throw;
  }
  // A checkpoint that this run did not take further may be someone's model.
  if (resumes && step > first && !std::filesystem::equivalent(options.checkpoint, options.output)) {
    std::filesystem::remove(options.checkpoint);
  }
  std::printf("saved the model to %s\n", options.output.c_str());
  return 0;
}

template <class xpu, class T>
int run(const Options& options) {
  const auto tokens = read_tokens<xpu>();
  const gpt2::Model<xpu, T> model(CheckpointReader(options.model), options.heads);
  if (options.command == "generate") generate(model, gpt2::Tokens<xpu>(tokens), options);
  if (options.command == "logits") print_logits(model, gpt2::Tokens<xpu>(tokens));
  if (options.command != "train") return 0;
  if constexpr (std::is_same_v<T, float>) return train(model, gpt2::Tokens<xpu>(tokens), options);
  throw std::runtime_error(
      "training needs --type float, since bfloat16 would round its steps away");
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::find(words.begin(), words.end(), "--help") != words.end())
    return std::fputs(kUsage, stdout) < 0 ? 1 : 0;
  Options options;
  bool is_understood = words.size() >= 2 && words.size() % 2 == 0;
  for (std::size_t i = 2; is_understood && i < words.size(); i += 2) {
    is_understood = options.set(words[i], words[i + 1]);
    if (!is_understood)
      std::fprintf(stderr, "gpt2: cannot use %s %s\n", words[i].c_str(), words[i + 1].c_str());
  }
  if (is_understood) {
    options.command = words[0];
    options.model = words[1];
  }
  if (!options.are_sound()) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return on_device(options.device, [&]<class xpu>(xpu /*device*/) {
    return options.type == "float" ? run<xpu, float>(options) : run<xpu, bfloat16>(options);
  });
}
