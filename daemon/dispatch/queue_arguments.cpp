#include "dispatch/queue_arguments.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "dispatch/equivalence.h"
#include "protocol/error.h"

namespace ackmq::dispatch {
namespace {

using protocol::Field;
using protocol::TableView;

constexpr std::int64_t kAny = INT64_MAX;

enum class Kind : std::uint8_t { kInteger, kNumber, kBool, kName, kChoice };

/// The values that an argument may have.
struct Domain {
  Kind kind;
  std::int64_t min = 0;
  std::int64_t max = kAny;
  std::string_view choices;  ///< Separated by spaces.

  /// The choice's place in the list.
  [[nodiscard]] std::optional<std::uint8_t> choice(const Field& value) const {
    for (std::uint8_t index = 0; const auto word : std::views::split(choices, ' ')) {
      if (value.string() == std::string_view{word}) return index;
      ++index;
    }
    return std::nullopt;
  }
};

using enum Kind;
using enum QueueType;

constexpr Domain integer(std::int64_t min, std::int64_t max = kAny) { return {kInteger, min, max}; }
constexpr Domain milliseconds(std::int64_t min) { return integer(min, kLongestMs); }
constexpr Domain one_of(std::string_view choices) { return {.kind = kChoice, .choices = choices}; }

struct Argument {
  std::string_view name;
  Domain domain;
  void (*store)(QueueOptions&, const Domain&, const Field&);  ///< Null if it has no effect.
  std::optional<QueueType> only_for;
};

/// `value` is in `domain`.
template <typename Member>
void assign(Member& member, const Domain& domain, const Field& value) {
  if constexpr (requires { member.has_value(); }) {
    assign(member.emplace(), domain, value);
  } else if constexpr (std::same_as<Member, Duration>) {
    member = std::chrono::milliseconds{*value.integer()};
  } else if constexpr (std::same_as<Member, std::string>) {
    member = value.payload;
  } else if constexpr (std::same_as<Member, bool>) {
    member = *value.boolean();
  } else if constexpr (std::same_as<Member, double>) {
    member = *value.number();
  } else if constexpr (std::is_enum_v<Member>) {
    member = Member{*domain.choice(value)};
  } else {
    member = static_cast<Member>(*value.integer());
  }
}

/// Stores in the member that this path of members leads to.
template <auto... kPath>
void into(QueueOptions& options, const Domain& domain, const Field& value) {
  assign((options.*....*kPath), domain, value);
}

constexpr std::string_view kType = "x-queue-type";
constexpr Argument kConsumerTimeout{"x-consumer-timeout", milliseconds(1),
                                    into<&QueueOptions::consumer_timeout>};

using O = QueueOptions;

// clang-format off
constexpr auto kArguments = std::to_array<Argument>({
    {"x-expires", milliseconds(1), into<&O::expires>},
    {"x-message-ttl", milliseconds(0), into<&O::message_ttl>},
    {"x-dead-letter-exchange", {kName}, into<&O::dead_letter_exchange>},
    {"x-dead-letter-routing-key", {kName}, into<&O::dead_letter_routing_key>},
    {"x-dead-letter-strategy", one_of("at-most-once at-least-once"), into<&O::dead_letter_strategy>},
    {"x-max-length", integer(0), into<&O::max_length>},
    {"x-max-length-bytes", integer(0), into<&O::max_length_bytes>},
    {"x-max-priority", integer(0, 255), into<&O::max_priority>, kClassic},
    {"x-overflow", one_of("drop-head reject-publish reject-publish-dlx"), into<&O::overflow>},
    {"x-single-active-consumer", {kBool}, into<&O::single_active_consumer>},
    {"x-delivery-limit", integer(-1), into<&O::delivery_limit>},
    {"x-delayed-retry-min", milliseconds(0), into<&O::backoff, &Backoff::min>},
    {"x-delayed-retry-max", milliseconds(0), into<&O::backoff, &Backoff::max>},
    {"x-delayed-retry-multiplier", {kNumber, 1, 1000}, into<&O::backoff, &Backoff::multiplier>},
    {"x-delayed-retry-jitter", integer(0, 100), into<&O::backoff, &Backoff::jitter_percent>},
    {"x-delayed-retry-type", one_of("all returned failed disabled"), into<&O::backoff, &Backoff::type>},
    kConsumerTimeout,
    {"x-deduplication-window", milliseconds(1), into<&O::deduplication_window>},
    {"x-max-in-flight", integer(1), into<&O::max_in_flight>},
    // These tune RabbitMQ's own storage and clusters.
    {"x-queue-mode", one_of("default lazy"), nullptr, kClassic},
    {"x-queue-version", integer(1, 2), nullptr, kClassic},
    {"x-max-in-memory-length", integer(0), nullptr, kQuorum},
    {"x-max-in-memory-bytes", integer(0), nullptr, kQuorum},
    {"x-quorum-initial-group-size", integer(1), nullptr, kQuorum},
    {"x-queue-leader-locator", one_of("client-local balanced random least-leaders min-masters")},
});
// clang-format on

template <typename... Args>
[[noreturn]] void refuse(std::string_view name, std::string_view resource,
                         std::format_string<const Args&...> format, const Args&... args) {
  throw protocol::Error{protocol::ReplyCode::kPreconditionFailed, "invalid arg '{}' for {}{}", name,
                        resource, text(format, args...)};
}

bool accepts(const Domain& domain, const Field& value) {
  switch (domain.kind) {
    case kInteger:
      return value.integer() >= domain.min && value.integer() <= domain.max;
    case kNumber:
      return value.number() >= static_cast<double>(domain.min) &&
             value.number() <= static_cast<double>(domain.max);
    case kBool:
      return value.boolean().has_value();
    case kName:
      return value.string() && value.payload.size() <= 255;
    case kChoice:
      return domain.choice(value).has_value();
  }
  std::unreachable();
}

std::string allowed_by(const Domain& domain) {
  switch (domain.kind) {
    case kInteger:
    case kNumber:
      return text("{} from {}{}", domain.kind == kInteger ? "an integer" : "a number", domain.min,
                  domain.max == kAny ? " up" : text(" to {}", domain.max));
    case kBool:
      return "a boolean";
    case kName:
      return "a string of at most 255 bytes";
    case kChoice:
      return text("one of: {}", domain.choices);
  }
  std::unreachable();
}

std::string_view type_name_in(TableView arguments) {
  return arguments.string(kType).value_or("classic");
}

QueueType parse_type(TableView arguments, std::string_view resource) {
  const std::optional<Field> value = arguments.find(kType);
  if (!value || value->string() == "classic") return kClassic;
  if (value->string() == "quorum") return kQuorum;
  if (value->string() == "stream") {
    refuse(kType, resource, ": ackmq does not support streams; use a classic or quorum queue");
  }
  refuse(kType, resource, ": unsupported queue type '{}'; ackmq has classic and quorum",
         value->describe());
}

void parse(const Argument& argument, TableView arguments, std::string_view resource,
           QueueOptions& options) {
  const std::optional<Field> value = arguments.find(argument.name);
  if (!value) return;
  if (argument.only_for.value_or(options.type) != options.type) {
    refuse(argument.name, resource, " of queue type rabbit_{}_queue", type_name_in(arguments));
  }
  if (!accepts(argument.domain, *value)) {
    refuse(argument.name, resource, ": expected {}, got the {} '{}'", allowed_by(argument.domain),
           value->type_name(), value->describe());
  }
  if (argument.store != nullptr) argument.store(options, argument.domain, *value);
}

}  // namespace

std::optional<Duration> parse_consumer_timeout(TableView arguments, std::string_view resource) {
  QueueOptions options;
  parse(kConsumerTimeout, arguments, resource, options);
  return options.consumer_timeout;
}

QueueOptions parse_queue_arguments(TableView arguments, std::string_view resource) {
  QueueOptions options{.type = parse_type(arguments, resource)};
  if (options.type == kQuorum) options.delivery_limit = 20;
  for (const Argument& argument : kArguments) parse(argument, arguments, resource, options);
  if (options.dead_letter_routing_key && !options.dead_letter_exchange) {
    refuse("x-dead-letter-routing-key", resource, ": routing_key_but_no_dlx_defined");
  }
  return options;
}

void check_queue_arguments_equivalent(TableView current, TableView received,
                                      std::string_view resource) {
  const Equivalence equivalence{resource};
  equivalence.check_text(kType, type_name_in(current), type_name_in(received));
  for (const Argument& argument : kArguments) {
    // RabbitMQ does not compare this one, so programs may differ in it.
    if (argument.name == kConsumerTimeout.name) continue;
    equivalence.check_argument(argument.name, current, received);
  }
}

}  // namespace ackmq::dispatch
