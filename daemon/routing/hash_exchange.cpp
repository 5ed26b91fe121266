// Rendezvous hashing: each destination draws a number for the message, weighted by its binding
// key, and the best draw wins. So adding or removing one moves only the messages that are its own,
// and nothing depends on the order of the bindings or on a restart.

#include <boost/crc.hpp>
#include <charconv>
#include <cmath>

#include "protocol/error.h"
#include "protocol/properties.h"
#include "routing/binding.h"
#include "routing/exchange_types.h"

namespace ackmq::routing {
namespace {

using protocol::Error;
using protocol::ReplyCode;
using protocol::TableView;

constexpr std::string_view kHeader = "hash-header";
constexpr std::string_view kProperty = "hash-property";

std::optional<std::int64_t> weight_of(std::string_view key) {
  std::int64_t weight = 0;
  const auto [end, error] = std::from_chars(key.begin(), key.end(), weight);
  return error == std::errc{} && end == key.end() ? std::optional{weight} : std::nullopt;
}

ExchangeType::Paths paths(std::string_view key, TableView /*arguments*/) {
  if (!weight_of(key)) {
    throw Error{ReplyCode::kPreconditionFailed, R"(The binding key must be an integer: <<"{}">>)",
                key};
  }
  if (weight_of(key) < 1)
    throw Error{ReplyCode::kPreconditionFailed, "The binding key must be greater than 0"};
  return ExchangeType::Paths(1);
}

void check(TableView arguments) {
  const std::optional<protocol::Field> property = arguments.find(kProperty);
  if (!property) return;
  if (arguments.find(kHeader)) {
    throw Error{ReplyCode::kPreconditionFailed,
                "hash-header and hash-property are mutually exclusive"};
  }
  for (const std::string_view known : {"correlation_id", "message_id", "timestamp"}) {
    if (property->string() == known) return;
  }
  throw Error{ReplyCode::kPreconditionFailed, "Unsupported property: {}", property->describe()};
}

std::string hashed_part(const ExchangeType::Context& context, Search& search) {
  const auto header = context.arguments.string(kHeader);
  const auto property = context.arguments.string(kProperty);
  if (!header && !property) return std::string{context.key};
  const Address& address = search.address();
  search.count_reading(address.properties);
  if (header) {
    return address.headers.find(*header).transform(&protocol::Field::canonical).value_or("");
  }
  const auto properties = protocol::Properties::decode(address.properties);
  if (property == "timestamp") return std::to_string(properties.timestamp.value_or(0));
  return std::string{
      (property == "message_id" ? properties.message_id : properties.correlation_id).value_or("")};
}

/// Unlike std::hash, the same in every release: a key must keep its queue across an upgrade.
std::uint64_t stable_hash(Bytes bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

/// A queue and an exchange may have the same name, and must not draw alike.
std::uint64_t stable_hash(const Destination& destination) {
  return stable_hash(destination.name) ^ (destination.queue ? 0U : UINT32_MAX);
}

/// Uniform in (0, 1), by SplitMix64's finaliser.
double draw(std::uint64_t seed) {
  seed = (seed ^ (seed >> 30U)) * 0xbf58476d1ce4e5b9U;
  seed = (seed ^ (seed >> 27U)) * 0x94d049bb133111ebU;
  return (static_cast<double>((seed ^ (seed >> 31U)) >> 12U) + 0.5) * 0x1p-52;
}

void match(const ExchangeType::Context& context, Search& search) {
  const std::uint64_t message = stable_hash(hashed_part(context, search));
  search.count(4 * context.root->bindings.size());
  const Binding* best = nullptr;
  double best_score = 0;
  for (const Binding* binding : context.root->bindings) {
    const double score = static_cast<double>(*weight_of(binding->key)) /
                         -std::log(draw(message << 32U | stable_hash(*binding->destination)));
    if (score <= best_score) continue;
    best = binding;
    best_score = score;
  }
  if (best != nullptr) search.matches.push_back(best);
}

}  // namespace

constinit const ExchangeType kConsistentHashExchange{
    .name = "x-consistent-hash", .paths = paths, .match = match, .check = check};

}  // namespace ackmq::routing
