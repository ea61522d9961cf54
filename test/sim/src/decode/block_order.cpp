#include "decode/block_order.hpp"

#include <algorithm>

namespace gnomon_sim {
namespace {

using Group = std::vector<size_t>;

bool ends_block(const Statement& statement) {
  const std::string_view name = statement.mnemonic();
  return name == "bra" || name == "brx" || name == "ret" || name == "exit" || name == "trap";
}

std::vector<size_t> labels_of(const Statement& statement) {
  std::vector<size_t> labels;
  if (statement.arguments.empty()) return labels;
  for (const Term& term : statement.arguments.back().terms) {
    if (term.kind == Term::Kind::label) labels.push_back(term.value);
  }
  return labels;
}

std::vector<BasicBlock> split_blocks(const std::vector<Statement>& statements) {
  std::vector<bool> starts(statements.size() + 1);
  starts[0] = true;
  for (size_t i = 0; i < statements.size(); ++i) {
    if (!ends_block(statements[i])) continue;
    starts[i + 1] = true;
    for (const size_t label : labels_of(statements[i])) starts[label] = true;
  }
  std::vector<BasicBlock> blocks;
  std::vector<size_t> block_of(statements.size());
  for (size_t i = 0; i < statements.size(); ++i) {
    if (starts[i]) blocks.emplace_back().begin = i;
    blocks.back().end = i + 1;
    block_of[i] = blocks.size() - 1;
  }
  for (BasicBlock& block : blocks) {
    const Statement& last = statements[block.end - 1];
    if (ends_block(last)) {
      for (const size_t label : labels_of(last)) block.successors.push_back(block_of[label]);
    }
    block.falls_through = !ends_block(last) || last.guard.has_value();
    if (block.falls_through) block.successors.push_back(block_of[block.end]);
  }
  return blocks;
}

/// Tarjan's strongly connected components, among some of the blocks.
class ComponentFinder {
 public:
  ComponentFinder(const std::vector<BasicBlock>& blocks, const Group& among)
      : blocks_(&blocks), number_(blocks.size(), finished) {
    for (const size_t block : among) number_[block] = unvisited;
  }

  /// In topological order. Each starts with the block through which the search entered it.
  std::vector<Group> find(size_t entry) {
    visit(entry);
    std::ranges::reverse(components_);
    return std::move(components_);
  }

 private:
  static constexpr size_t unvisited = 0;
  static constexpr size_t finished = ~size_t{0};

  size_t visit(size_t block) {
    if (number_[block] != unvisited) return number_[block];
    const auto start = static_cast<std::ptrdiff_t>(stack_.size());
    stack_.push_back(block);
    number_[block] = ++visited_;
    size_t lowest = number_[block];
    for (const size_t next : (*blocks_)[block].successors) lowest = std::min(lowest, visit(next));
    if (lowest != number_[block]) return lowest;
    for (const size_t member : components_.emplace_back(stack_.begin() + start, stack_.end())) {
      number_[member] = finished;
      stack_.pop_back();
    }
    return finished;
  }

  const std::vector<BasicBlock>* blocks_;
  std::vector<size_t> number_;
  size_t visited_ = 0;
  Group stack_;
  std::vector<Group> components_;
};

void place(FlowGraph& graph, const Group& among) {
  for (const Group& component : ComponentFinder(graph.blocks, among).find(among.front())) {
    const size_t header = component.front();
    const size_t latch = graph.blocks.size();
    bool is_loop = false;
    for (const size_t member : component) {
      for (size_t& next : graph.blocks[member].successors) {
        if (next != header) continue;
        next = latch;
        is_loop = true;
      }
    }
    if (!is_loop) {
      graph.order.push_back(header);
      continue;
    }
    // With its back edges gone, what still cycles in the body is an inner loop.
    graph.blocks.emplace_back().successors.push_back(header);
    place(graph, component);
    graph.order.push_back(latch);
  }
}

}  // namespace

FlowGraph order_blocks(const FunctionSyntax& function) {
  FlowGraph graph{.blocks = split_blocks(function.statements), .order = {}};
  Group all(graph.blocks.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = i;
  place(graph, all);
  return graph;
}

}  // namespace gnomon_sim
