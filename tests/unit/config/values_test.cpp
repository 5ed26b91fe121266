#include "config/values.h"

#include <catch2/catch.hpp>

#include "support/bytes.h"

namespace ackmq::config {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a size is bytes, or has a decimal or binary unit") {
  CHECK(Size{}.parse("4096") == 4096U);
  CHECK(Size{}.parse("512MiB") == 512_MiB);
  CHECK(Size{}.parse("1GB") == 1'000'000'000U);
  CHECK(Size{}.parse("2 kib") == 2_KiB);
}

TEST_CASE("a size that is ambiguous, negative or too large to count is refused") {
  CHECK_FALSE(Size{}.parse(
      GENERATE("", "MiB", "1M", "1.000", "1,000", "-1", "16777216TiB", "18446744073709551616")));
}

TEST_CASE("a range includes both of its ends") {
  const Size size{.min = 1_KiB, .max = 1_MiB};
  CHECK_FALSE(size.parse("1023"));
  CHECK(size.parse("1024") == 1_KiB);
  CHECK(size.parse("1MiB") == 1_MiB);
  CHECK_FALSE(size.parse("1048577"));
}

TEST_CASE("auto leaves a size unset, and zero does not") {
  CHECK(SizeOrAuto::parse("auto") == std::make_optional<SizeOrAuto::Value>());
  CHECK(SizeOrAuto::parse("0") == std::make_optional<SizeOrAuto::Value>(0));
  CHECK_FALSE(SizeOrAuto::parse("10%"));
}

TEST_CASE("a duration needs a unit") {
  const Duration duration{.min = 1ms, .max = 1h};
  CHECK(duration.parse("500ms") == 500ms);
  CHECK(duration.parse("30s") == 30s);
  CHECK(duration.parse("2m") == 2min);
  CHECK_FALSE(duration.parse("10000"));
}

TEST_CASE("a heartbeat is whole seconds, with or without a unit") {
  const WholeSeconds heartbeat{.max = 65'535s};
  CHECK(heartbeat.parse("0") == 0s);
  CHECK(heartbeat.parse("65535") == 65'535s);
  CHECK(heartbeat.parse("2m") == 120s);
  CHECK_FALSE(heartbeat.parse("65536"));
  CHECK_FALSE(heartbeat.parse("1500ms"));
  CHECK_FALSE(heartbeat.parse("60000m"));
}

TEST_CASE("an address is numeric, localhost or a star") {
  for (const char* good : {"127.0.0.1", "::1", "localhost", "*"}) {
    CHECK(Address::parse(good) == good);
  }
  for (const char* bad : {"", "example.org", "127.0.0.1:5672", "256.0.0.1"}) {
    CHECK_FALSE(Address::parse(bad));
  }
}

TEST_CASE("a log level is read in either case") {
  CHECK(LogLevel::parse("debug") == log::Level::kDebug);
  CHECK(LogLevel::parse("ERROR") == log::Level::kError);
}

TEST_CASE("a path that needs a shell to expand it is refused") {
  CHECK_FALSE(Path::parse("~/data"));
  CHECK(Path::parse("my data/~") == "my data/~");
}

TEST_CASE("a name fits in an AMQP short string") {
  CHECK(Text::parse(std::string(255, 'a')));
  CHECK_FALSE(Text::parse(std::string(256, 'a')));
}

}  // namespace
}  // namespace ackmq::config
