#include "dispatch/dead_letter.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <charconv>
#include <cmath>

#include "dispatch/queue_arguments.h"
#include "protocol/properties.h"

namespace ackmq::dispatch {
namespace {

using protocol::Array;
using protocol::ArrayView;
using protocol::Entry;
using protocol::Field;
using protocol::Properties;
using protocol::Table;
using protocol::TableView;

constexpr std::string_view kDeaths = "x-death";
constexpr std::string_view kDelay = "x-delay";

TableView headers_of(const Properties& properties) {
  return properties.headers.value_or(TableView{});
}

/// Sorted by name, with `changes` in place of the entries of their names.
Table overlay(TableView headers, TableView changes) {
  boost::container::small_vector<Entry, 16> entries;
  for (const TableView table : {changes, headers}) {
    for (const Entry& entry : table) entries.push_back(entry);
  }
  std::ranges::stable_sort(entries, {}, &Entry::name);
  entries.erase(std::ranges::unique(entries, {}, &Entry::name).begin(), entries.end());
  Table merged;
  for (const Entry& entry : entries) merged.add(entry.name, entry.value);
  return merged;
}

Table first_of_its_kind(const Content& content, TableView headers, std::string_view queue,
                        std::string_view reason, Instant now) {
  Array keys;
  keys.add(content.routing_key);
  for (const Field& key : content.ignores_cc ? ArrayView{} : headers.array("CC")) {
    if (key.string()) keys.add(key);
  }
  Table death;
  if (content.ttl) death.add("original-expiration", std::to_string(content.ttl->count()));
  death.add("count", std::int64_t{1});
  death.add("reason", reason);
  death.add("queue", queue);
  death.add("time",
            protocol::Timestamp{floor<std::chrono::seconds>(now).time_since_epoch().count()});
  death.add("exchange", content.exchange);
  death.add("routing-keys", keys);
  return death;
}

Table counted_again(TableView death) {
  Table again;
  for (const auto& [name, value] : death) {
    again.add(name, name == "count" ? protocol::Value{value.integer().value_or(0) + 1} : value);
  }
  return again;
}

/// One entry for each queue and reason, the latest first.
Array deaths_after(const Content& content, TableView headers, std::string_view queue,
                   std::string_view reason, Instant now) {
  const ArrayView earlier = content.dead_lettered ? headers.array(kDeaths) : ArrayView{};
  const auto is_same = [&](const Field& death) {
    const TableView table{death.payload};
    return table.string("queue") == queue && table.string("reason") == reason;
  };
  const auto same = std::ranges::find_if(earlier, is_same);
  Array deaths;
  deaths.add(same == earlier.end() ? first_of_its_kind(content, headers, queue, reason, now)
                                   : counted_again(TableView{(*same).payload}));
  for (const Field& death : earlier) {
    if (!is_same(death)) deaths.add(death);
  }
  return deaths;
}

/// `content` still borrows from the message that it came from.
Message rebuilt(Content content, Properties properties, const Table& changes, Instant now) {
  const Table headers = overlay(headers_of(properties), changes.view());
  properties.headers = headers.view();
  const std::string encoded = properties.encode();
  content.properties = encoded;
  content.history = {};
  return Message{content, now};
}

}  // namespace

Message dead_letter(const Message& message, Death death, const DeadLetterRoute& route,
                    Instant now) {
  Content content = message.content();
  Properties properties = Properties::decode(content.properties);
  const std::string_view reason = name_of(death);
  const Array deaths = deaths_after(content, headers_of(properties), route.queue, reason, now);
  Table changes{{kDeaths, deaths},
                {"x-last-death-exchange", content.exchange},
                {"x-last-death-queue", route.queue},
                {"x-last-death-reason", reason}};
  if (!content.dead_lettered) {
    changes.add("x-first-death-exchange", content.exchange);
    changes.add("x-first-death-queue", route.queue);
    changes.add("x-first-death-reason", reason);
  }
  properties.expiration.reset();
  content.ttl.reset();
  content.dead_lettered = true;
  content.exchange = route.exchange;
  if (route.routing_key) {
    content.routing_key = *route.routing_key;
    content.bcc = {};
    content.ignores_cc = true;
  }
  return rebuilt(content, properties, changes, now);
}

bool would_cycle(const Message& dead_letter, std::string_view queue) {
  const Properties properties = Properties::decode(dead_letter.content().properties);
  for (const Field& field : headers_of(properties).array(kDeaths)) {
    const TableView death{field.payload};
    if (death.string("reason") == name_of(Death::kRejected)) return false;
    if (death.string("queue") == queue) return true;
  }
  return false;
}

std::optional<std::chrono::milliseconds> requested_delay(TableView headers) {
  const std::optional<Field> header = headers.find(kDelay);
  if (!header) return std::nullopt;
  // Clients send it as an integer, a float or text, and RabbitMQ's plugin takes all three.
  double ms = header->number().value_or(0);
  if (const auto digits = header->string()) std::from_chars(digits->begin(), digits->end(), ms);
  if (std::isnan(ms) || ms < 1) return std::nullopt;
  return std::chrono::milliseconds{std::llround(std::min(ms, static_cast<double>(kLongestMs)))};
}

Message after_delay(const Message& message, Instant now) {
  const Content content = message.content();
  const Properties properties = Properties::decode(content.properties);
  const auto delay = requested_delay(headers_of(properties)).value_or(std::chrono::milliseconds{0});
  return rebuilt(content, properties, {{kDelay, -delay.count()}}, now);
}

}  // namespace ackmq::dispatch
