#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>

#include "support/string_map.h"

namespace ackmq::routing {

struct Binding;

/// Bindings, filed under paths of steps. Every exchange type finds its matches by walking one, so
/// bindings that do not match cost nothing.
struct BindingTrie {
  using Path = std::span<const std::string>;

  /// About what a node takes, beside its step.
  static constexpr std::size_t kNodeBytes = 320;

  void add(Path path, const Binding& binding);
  /// Also removes the nodes that this leaves empty.
  void remove(Path path, const Binding& binding);

  [[nodiscard]] const BindingTrie* child(std::string_view step) const {
    const auto found = children.find(step);
    return found == children.end() ? nullptr : found->second.get();
  }

  /// Not a flat map: most nodes have one child, and those start with room for fifteen.
  std::unordered_map<std::string, std::unique_ptr<BindingTrie>, StringHash, std::equal_to<>>
      children;
  boost::unordered_flat_set<const Binding*> bindings;
};

}  // namespace ackmq::routing
