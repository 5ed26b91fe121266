#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/log.h"

/// The kinds of value that a setting can have. `parse` returns nothing for text that is not
/// allowed, `allowed` completes "expected ...", and `show` writes a value as a user would.
namespace ackmq::config {

struct Number {
  std::uint16_t min;
  std::uint16_t max;

  [[nodiscard]] std::optional<std::uint16_t> parse(std::string_view input) const;
  [[nodiscard]] std::string allowed() const;
  [[nodiscard]] static std::string show(std::uint16_t value);
};

/// A bare number is bytes.
struct Size {
  std::size_t min = 0;
  std::size_t max = SIZE_MAX;

  [[nodiscard]] std::optional<std::size_t> parse(std::string_view input) const;
  [[nodiscard]] std::string allowed() const;
  [[nodiscard]] static std::string show(std::size_t value);
};

struct SizeOrAuto {
  using Value = std::optional<std::size_t>;  ///< Unset for "auto".

  [[nodiscard]] static std::optional<Value> parse(std::string_view input);
  [[nodiscard]] static std::string allowed();
  [[nodiscard]] static std::string show(Value value);
};

/// A bare number is refused: RabbitMQ's users would mean milliseconds by it, and others seconds.
struct Duration {
  std::chrono::milliseconds min;
  std::chrono::milliseconds max;

  [[nodiscard]] std::optional<std::chrono::milliseconds> parse(std::string_view input) const;
  [[nodiscard]] std::string allowed() const;
  [[nodiscard]] static std::string show(std::chrono::milliseconds value);
};

/// A bare number is seconds.
struct WholeSeconds {
  std::chrono::seconds max;

  [[nodiscard]] std::optional<std::chrono::seconds> parse(std::string_view input) const;
  [[nodiscard]] std::string allowed() const;
  [[nodiscard]] static std::string show(std::chrono::seconds value);
};

struct Address {
  [[nodiscard]] static std::optional<std::string> parse(std::string_view input);
  [[nodiscard]] static std::string allowed();
  [[nodiscard]] static std::string show(const std::string& value) { return value; }
};

struct LogLevel {
  [[nodiscard]] static std::optional<log::Level> parse(std::string_view input);
  [[nodiscard]] static std::string allowed();
  [[nodiscard]] static std::string show(log::Level value);
};

struct Path {
  [[nodiscard]] static std::optional<std::string> parse(std::string_view input);
  [[nodiscard]] static std::string allowed();
};

/// A name or a password.
struct Text {
  [[nodiscard]] static std::optional<std::string> parse(std::string_view input);
  [[nodiscard]] static std::string allowed();
  [[nodiscard]] static std::string show(const std::string& value) { return value; }
};

}  // namespace ackmq::config
