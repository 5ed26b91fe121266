#include "routing/binding_trie.h"

namespace ackmq::routing {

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
    // Walking the set costs its capacity, which erasing does not reduce.
    if (bindings.size() * 16 < bindings.bucket_count()) bindings.rehash(0);
    return;
  }
  const auto next = children.find(path.front());
  next->second->remove(path.subspan(1), binding);
  if (next->second->bindings.empty() && next->second->children.empty()) children.erase(next);
}

}  // namespace ackmq::routing
