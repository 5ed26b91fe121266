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

struct Argument {
  std::string_view name;
  Kind kind;
  std::int64_t min = 0;
  std::int64_t max = kAny;
  std::string_view choices;  ///< Separated by spaces.
  std::optional<QueueType> only_for;
};

using enum Kind;
using enum QueueType;

constexpr std::string_view kType = "x-queue-type";

// clang-format off
constexpr auto kArguments = std::to_array<Argument>({
    {.name = "x-expires", .kind = kInteger, .min = 1, .max = kLongestMs},
    {.name = "x-message-ttl", .kind = kInteger, .max = kLongestMs},
    {.name = "x-dead-letter-exchange", .kind = kName},
    {.name = "x-dead-letter-routing-key", .kind = kName},
    {.name = "x-dead-letter-strategy", .kind = kChoice, .choices = "at-most-once at-least-once"},
    {.name = "x-max-length", .kind = kInteger},
    {.name = "x-max-length-bytes", .kind = kInteger},
    {.name = "x-max-priority", .kind = kInteger, .max = 255, .only_for = kClassic},
    {.name = "x-overflow", .kind = kChoice, .choices = "drop-head reject-publish reject-publish-dlx"},
    {.name = "x-single-active-consumer", .kind = kBool},
    {.name = "x-delivery-limit", .kind = kInteger, .min = -1},
    {.name = "x-delayed-retry-min", .kind = kInteger, .max = kLongestMs},
    {.name = "x-delayed-retry-max", .kind = kInteger, .max = kLongestMs},
    {.name = "x-delayed-retry-multiplier", .kind = kNumber, .min = 1, .max = 1000},
    {.name = "x-delayed-retry-jitter", .kind = kInteger, .max = 100},
    {.name = "x-delayed-retry-type", .kind = kChoice, .choices = "all returned failed disabled"},
    {.name = "x-consumer-timeout", .kind = kInteger, .min = 1, .max = kLongestMs},
    {.name = "x-deduplication-window", .kind = kInteger, .min = 1, .max = kLongestMs},
    {.name = "x-max-in-flight", .kind = kInteger, .min = 1},
    // These tune RabbitMQ's own storage and clusters, and have no effect.
    {.name = "x-queue-mode", .kind = kChoice, .choices = "default lazy", .only_for = kClassic},
    {.name = "x-queue-version", .kind = kInteger, .min = 1, .max = 2, .only_for = kClassic},
    {.name = "x-max-in-memory-length", .kind = kInteger, .only_for = kQuorum},
    {.name = "x-max-in-memory-bytes", .kind = kInteger, .only_for = kQuorum},
    {.name = "x-quorum-initial-group-size", .kind = kInteger, .min = 1, .only_for = kQuorum},
    {.name = "x-queue-leader-locator", .kind = kChoice,
     .choices = "client-local balanced random least-leaders min-masters"},
});
// clang-format on

template <typename... Args>
[[noreturn]] void refuse(std::string_view name, std::string_view resource,
                         std::format_string<const Args&...> format, const Args&... args) {
  throw protocol::Error{protocol::ReplyCode::kPreconditionFailed, "invalid arg '{}' for {}{}", name,
                        resource, text(format, args...)};
}

std::optional<double> number_of(const Field& value) {
  if (const auto integer = value.integer()) return static_cast<double>(*integer);
  return value.real();
}

bool accepts(const Argument& argument, const Field& value) {
  switch (argument.kind) {
    case kInteger:
      return value.integer() >= argument.min && value.integer() <= argument.max;
    case kNumber:
      return number_of(value) >= static_cast<double>(argument.min) &&
             number_of(value) <= static_cast<double>(argument.max);
    case kBool:
      return value.boolean().has_value();
    case kName:
      return value.string() && value.payload.size() <= 255;
    case kChoice:
      return std::ranges::any_of(std::views::split(argument.choices, ' '), [&](auto choice) {
        return value.string() == std::string_view{choice};
      });
  }
  std::unreachable();
}

std::string allowed_by(const Argument& argument) {
  switch (argument.kind) {
    case kInteger:
    case kNumber:
      return text("{} from {}{}", argument.kind == kInteger ? "an integer" : "a number",
                  argument.min, argument.max == kAny ? " up" : text(" to {}", argument.max));
    case kBool:
      return "a boolean";
    case kName:
      return "a string of at most 255 bytes";
    case kChoice:
      return text("one of: {}", argument.choices);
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
  refuse(kType, resource, ": unsupported queue type '{}'; ackmq has classic and quorum",
         value->describe());
}

}  // namespace

QueueOptions parse_queue_arguments(TableView arguments, std::string_view resource) {
  const QueueOptions options{.type = parse_type(arguments, resource)};
  for (const Argument& argument : kArguments) {
    const std::optional<Field> value = arguments.find(argument.name);
    if (!value) continue;
    if (argument.only_for.value_or(options.type) != options.type) {
      refuse(argument.name, resource, " of queue type rabbit_{}_queue", type_name_in(arguments));
    }
    if (!accepts(argument, *value)) {
      refuse(argument.name, resource, ": expected {}, got the {} '{}'", allowed_by(argument),
             value->type_name(), value->describe());
    }
  }
  if (arguments.find("x-dead-letter-routing-key") && !arguments.find("x-dead-letter-exchange")) {
    refuse("x-dead-letter-routing-key", resource, ": routing_key_but_no_dlx_defined");
  }
  return options;
}

void check_queue_arguments_equivalent(TableView current, TableView received,
                                      std::string_view resource) {
  const Equivalence equivalence{resource};
  equivalence.check_text(kType, type_name_in(current), type_name_in(received));
  for (const Argument& argument : kArguments) {
    equivalence.check_argument(argument.name, current, received);
  }
}

}  // namespace ackmq::dispatch
