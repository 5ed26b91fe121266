#include "config/values.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <span>
#include <utility>

#include "support/text.h"

namespace ackmq::config {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// A value is shown in the first unit that divides it.
constexpr auto kSizeUnits = std::to_array<Unit>({
    {"TiB", 1ULL << 40U},
    {"GiB", 1ULL << 30U},
    {"MiB", 1ULL << 20U},
    {"KiB", 1ULL << 10U},
    {"TB", 1'000'000'000'000},
    {"GB", 1'000'000'000},
    {"MB", 1'000'000},
    {"kB", 1'000},
    {"B", 1},
    {"", 1},
});
constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"h", 3'600'000}, {"m", 60'000}, {"min", 60'000}, {"s", 1'000}, {"ms", 1}});
constexpr auto kNoUnit = std::to_array<Unit>({{"", 1}});

constexpr auto kLevelNames = std::to_array<std::string_view>({"debug", "info", "warning", "error"});

constexpr std::size_t kTextMaxBytes = 255;  // AMQP carries a vhost or a user id as a short string.

bool same_word(std::string_view left, std::string_view right) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(left, right, {}, lower, lower);
}

bool is_printable(std::string_view input) {
  return std::ranges::none_of(input, [](unsigned char byte) { return std::iscntrl(byte) != 0; });
}

/// A whole number and one of `units`, as a multiple of the unit whose factor is 1.
std::optional<std::uint64_t> parse_quantity(std::string_view input, std::span<const Unit> units,
                                            std::uint64_t min, std::uint64_t max) {
  std::uint64_t count = 0;
  const auto [rest, error] = std::from_chars(input.begin(), input.end(), count);
  if (error != std::errc{}) return std::nullopt;
  std::string_view name{rest, input.end()};
  if (name.starts_with(' ')) name.remove_prefix(1);

  const auto unit =
      std::ranges::find_if(units, [name](const Unit& each) { return same_word(each.name, name); });
  if (unit == units.end() || count > max / unit->factor) return std::nullopt;
  if (count * unit->factor < min) return std::nullopt;
  return count * unit->factor;
}

std::string show_quantity(std::uint64_t value, std::span<const Unit> units) {
  const auto unit =
      std::ranges::find_if(units, [value](const Unit& each) { return value % each.factor == 0; });
  return text("{}{}", value / unit->factor, unit->name);
}

std::uint64_t count_of(milliseconds duration) {
  return static_cast<std::uint64_t>(duration.count());
}

}  // namespace

std::optional<std::uint16_t> Number::parse(std::string_view input) const {
  return parse_quantity(input, kNoUnit, min, max).transform([](std::uint64_t value) {
    return static_cast<std::uint16_t>(value);
  });
}

std::string Number::allowed() const { return text("a number from {} to {}", min, max); }

std::string Number::show(std::uint16_t value) { return std::to_string(value); }

std::optional<std::size_t> Size::parse(std::string_view input) const {
  return parse_quantity(input, kSizeUnits, min, max);
}

std::string Size::allowed() const {
  std::string description = "a whole size such as 32MiB or 100MB";
  if (min != 0) description += ", at least " + show(min);
  if (max != SIZE_MAX) description += ", at most " + show(max);
  return description;
}

std::string Size::show(std::size_t value) { return show_quantity(value, kSizeUnits); }

std::optional<SizeOrAuto::Value> SizeOrAuto::parse(std::string_view input) {
  if (same_word(input, "auto")) return std::make_optional<Value>();
  return Size{}.parse(input).transform([](std::size_t size) { return Value{size}; });
}

std::string SizeOrAuto::allowed() { return "auto or " + Size{}.allowed(); }

std::string SizeOrAuto::show(Value value) { return value ? Size::show(*value) : "auto"; }

std::optional<milliseconds> Duration::parse(std::string_view input) const {
  return parse_quantity(input, kTimeUnits, count_of(min), count_of(max))
      .transform([](std::uint64_t count) { return milliseconds{count}; });
}

std::string Duration::allowed() const {
  return text("a whole number with a unit (ms, s, m, h), from {} to {}", show(min), show(max));
}

std::string Duration::show(milliseconds value) {
  return show_quantity(count_of(value), kTimeUnits);
}

std::optional<seconds> WholeSeconds::parse(std::string_view input) const {
  const bool bare = input.find_first_not_of("0123456789") == std::string_view::npos;
  const auto duration = Duration{.min = {}, .max = max}.parse(text("{}{}", input, bare ? "s" : ""));
  if (!duration || *duration % seconds{1} != milliseconds::zero()) return std::nullopt;
  return std::chrono::duration_cast<seconds>(*duration);
}

std::string WholeSeconds::allowed() const { return "whole seconds, from 0 to " + show(max); }

std::string WholeSeconds::show(seconds value) { return text("{}s", value.count()); }

std::optional<std::string> Address::parse(std::string_view input) {
  if (same_word(input, "localhost")) return "localhost";
  std::string address{input};
  in6_addr parsed{};
  const bool numeric = inet_pton(AF_INET, address.c_str(), &parsed) == 1 ||
                       inet_pton(AF_INET6, address.c_str(), &parsed) == 1;
  if (address != "*" && !(numeric && is_printable(address))) return std::nullopt;
  return address;
}

std::string Address::allowed() { return "an IPv4 or IPv6 address, localhost or *"; }

std::optional<log::Level> LogLevel::parse(std::string_view input) {
  for (std::size_t index = 0; index < kLevelNames.size(); ++index) {
    if (same_word(input, kLevelNames.at(index))) return static_cast<log::Level>(index);
  }
  return std::nullopt;
}

std::string LogLevel::allowed() { return "debug, info, warning or error"; }

std::string LogLevel::show(log::Level value) {
  return std::string{kLevelNames.at(std::to_underlying(value))};
}

std::optional<std::string> Path::parse(std::string_view input) {
  // Only a shell expands ~, and a directory of that name is a trap for whoever removes it.
  if (input.empty() || input.starts_with('~') || !is_printable(input)) return std::nullopt;
  return std::string{input};
}

std::string Path::allowed() { return "a path, with no leading ~ and no control characters"; }

std::optional<std::string> Text::parse(std::string_view input) {
  if (input.empty() || input.size() > kTextMaxBytes || !is_printable(input)) return std::nullopt;
  return std::string{input};
}

std::string Text::allowed() {
  return text("1 to {} bytes of text, with no control characters", kTextMaxBytes);
}

}  // namespace ackmq::config
