#include "routing/binding_trie.h"

namespace ackmq::routing {
namespace {

/// Walking a hash table costs its capacity, which erasing does not reduce.
void shrink(auto& table) {
  if (table.size() * 16 < table.bucket_count()) table.rehash(0);
}

}  // namespace

void BindingTrie::add(Path path, const Binding& binding) {
  BindingTrie* node = this;
  for (const std::string& step : path) {
    std::unique_ptr<BindingTrie>& next = node->children[step];
    if (!next) next = std::make_unique<BindingTrie>();
    node = next.get();
  }
  node->bindings.insert(&binding);
}

// NOLINTNEXTLINE(misc-no-recursion): paths are at most a few hundred steps
void BindingTrie::remove(Path path, const Binding& binding) {
  if (path.empty()) {
    bindings.erase(&binding);
    shrink(bindings);
    return;
  }
  const auto next = children.find(path.front());
  next->second->remove(path.subspan(1), binding);
  if (!next->second->bindings.empty() || !next->second->children.empty()) return;
  children.erase(next);
  shrink(children);
}

}  // namespace ackmq::routing
