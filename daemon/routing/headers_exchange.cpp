#include <algorithm>

#include "protocol/error.h"
#include "routing/exchange_types.h"

// A binding that needs all of its conditions is filed under them in sorted order, and one that
// needs any is filed under each alone. A match then visits only paths that the message satisfies.
namespace ackmq::routing {
namespace {

using protocol::Error;
using protocol::ReplyCode;

constexpr std::size_t kMostConditions = 256;

/// A void value asks only that the header be present.
std::string presence(std::string_view name) {
  return static_cast<char>(name.size()) + std::string{name};
}

std::string condition(const protocol::Entry& entry) {
  const bool is_void = entry.value.type == protocol::FieldType::kVoid;
  return presence(entry.name) + (is_void ? "" : entry.value.canonical());
}

void sort_unique(std::vector<std::string>& conditions) {
  std::ranges::sort(conditions);
  conditions.erase(std::ranges::unique(conditions).begin(), conditions.end());
}

std::string_view mode_of(protocol::TableView arguments) {
  const std::optional<protocol::Field> mode = arguments.find("x-match");
  if (!mode) return "all";
  if (!mode->string()) {
    throw Error{ReplyCode::kPreconditionFailed,
                "Invalid x-match field type {} (value {}); expected longstr", mode->type_name(),
                mode->describe()};
  }
  for (const std::string_view known : {"all", "any", "all-with-x", "any-with-x"}) {
    if (mode->payload == known) return known;
  }
  throw Error{
      ReplyCode::kPreconditionFailed,
      R"(Invalid x-match field value <<"{}">>; expected all, any, all-with-x, or any-with-x)",
      mode->payload};
}

ExchangeType::Paths paths(std::string_view /*key*/, protocol::TableView arguments) {
  const std::string_view mode = mode_of(arguments);
  std::vector<std::string> conditions;
  for (const protocol::Entry& entry : arguments) {
    if (entry.name == "x-match" || (entry.name.starts_with("x-") && !mode.ends_with("-x")))
      continue;
    conditions.push_back(condition(entry));
  }
  sort_unique(conditions);
  if (conditions.size() > kMostConditions) {
    throw Error{ReplyCode::kPreconditionFailed, "a binding may match on at most {} headers",
                kMostConditions};
  }
  if (mode.starts_with("all")) return {conditions};
  ExchangeType::Paths each_alone;
  for (const std::string& one : conditions) each_alone.push_back({one});
  return each_alone;
}

std::vector<std::string> satisfied_by(protocol::TableView headers) {
  std::vector<std::string> satisfied;
  for (const protocol::Entry& entry : headers) {
    satisfied.push_back(presence(entry.name));
    satisfied.push_back(condition(entry));
  }
  sort_unique(satisfied);
  return satisfied;
}

void match(const ExchangeType::Context& context, Search& search) {
  if (!search.conditions) {
    search.conditions = satisfied_by(search.address().headers);
    search.count(8 * search.conditions->size());
  }
  const std::vector<std::string>& satisfied = *search.conditions;
  for (std::vector<const BindingTrie*> nodes{context.root}; !nodes.empty();) {
    const BindingTrie& node = *nodes.back();
    nodes.pop_back();
    search.found(node);
    search.count(4 * (std::min(node.children.size(), satisfied.size()) + 1));
    if (node.children.size() < satisfied.size()) {
      for (const auto& [step, child] : node.children) {
        if (std::ranges::binary_search(satisfied, step)) nodes.push_back(child.get());
      }
    } else {
      for (const std::string& step : satisfied) {
        if (const BindingTrie* child = node.child(step)) nodes.push_back(child);
      }
    }
  }
}

}  // namespace

constinit const ExchangeType kHeadersExchange{.name = "headers", .paths = paths, .match = match};

}  // namespace ackmq::routing
