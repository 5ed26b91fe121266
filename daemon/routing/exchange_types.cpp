#include "routing/exchange_types.h"

#include "protocol/error.h"

namespace ackmq::routing {
namespace {

using protocol::TableView;

constexpr ExchangeType kDirectExchange{
    .name = "direct",
    .paths = [](std::string_view key,
                TableView) { return ExchangeType::Paths{{std::string{key}}}; },
    .match =
        [](const BindingTrie& root, std::string_view key, TableView, Matches& matches) {
          if (const BindingTrie* node = root.child(key)) matches.push_back(node);
        },
    .uses_key = true};

constexpr ExchangeType kFanoutExchange{
    .name = "fanout",
    .paths = [](std::string_view, TableView) { return ExchangeType::Paths(1); },
    .match = [](const BindingTrie& root, std::string_view, TableView,
                Matches& matches) { matches.push_back(&root); },
    .uses_key = false};

}  // namespace

const ExchangeType& exchange_type(std::string_view name) {
  for (const auto* type :
       {&kDirectExchange, &kFanoutExchange, &kTopicExchange, &kHeadersExchange}) {
    if (type->name == name) return *type;
  }
  throw protocol::Error{protocol::ReplyCode::kPreconditionFailed, "unknown exchange type '{}'",
                        name};
}

}  // namespace ackmq::routing
