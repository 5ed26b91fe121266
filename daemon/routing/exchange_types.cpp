#include "routing/exchange_types.h"

#include "protocol/error.h"

namespace ackmq::routing {
namespace {

using protocol::Error;
using protocol::ReplyCode;
using protocol::TableView;

constexpr ExchangeType kDirectExchange{
    .name = "direct",
    .paths = [](std::string_view key,
                TableView) { return ExchangeType::Paths{{std::string{key}}}; },
    .match =
        [](const ExchangeType::Context& context, Search& search) {
          if (const BindingTrie* node = context.root->child(context.key)) search.found(*node);
        },
    .uses_each_key = true};

constexpr ExchangeType kFanoutExchange{
    .name = "fanout",
    .paths = [](std::string_view, TableView) { return ExchangeType::Paths(1); },
    .match = [](const ExchangeType::Context& context,
                Search& search) { search.found(*context.root); }};

}  // namespace

const ExchangeType& exchange_type(std::string_view name, TableView arguments) {
  const bool delays = name == kDelayedMessage;
  const std::string_view routes_as = delays ? arguments.string(kDelayedType).value_or("") : name;
  for (const auto* type : {&kDirectExchange, &kFanoutExchange, &kTopicExchange, &kHeadersExchange,
                           &kConsistentHashExchange}) {
    if (type->name == routes_as) return *type;
  }
  if (!delays) throw Error{ReplyCode::kPreconditionFailed, "unknown exchange type '{}'", name};
  if (routes_as == kDelayedMessage) {
    throw Error{ReplyCode::kPreconditionFailed, "Invalid argument, '{}' can't be used for '{}'",
                name, kDelayedType};
  }
  throw Error{ReplyCode::kPreconditionFailed,
              "Invalid argument, '{}' must be an existing exchange type", kDelayedType};
}

}  // namespace ackmq::routing
