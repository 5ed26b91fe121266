#include <sys/mman.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <set>
#include <string>

#include "support/bytes.h"
#include "support/intrusive.h"
#include "support/log.h"
#include "support/random.h"

namespace ackmq {
namespace {

using namespace std::string_view_literals;

std::string standard_error_of(const auto& action) {
  const int capture = memfd_create("stderr", 0);
  REQUIRE(capture >= 0);
  const int saved = dup(STDERR_FILENO);
  dup2(capture, STDERR_FILENO);
  action();
  dup2(saved, STDERR_FILENO);
  close(saved);
  std::string written(4_KiB, '\0');
  written.resize(static_cast<std::size_t>(pread(capture, written.data(), written.size(), 0)));
  close(capture);
  return written;
}

/// All that follows the time and the level.
std::string logged(std::string_view message) {
  const std::string line = standard_error_of([&] { log::warning("{}", message); });
  return line.substr("2000-01-01T00:00:00.000Z warning "sv.size());
}

TEST_CASE("a log line has the time in UTC, the level and the message") {
  CHECK_THAT(standard_error_of([] { log::info("{} queues", 3); }),
             Catch::Matches(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z info    3 queues\n)"));
}

TEST_CASE("a message below the log level is not written") {
  log::set_level(log::Level::kError);
  const std::string written = standard_error_of([] {
    log::warning("quiet");
    log::error("loud");
  });
  log::set_level(log::Level::kInfo);
  CHECK_THAT(written, !Catch::Contains("quiet") && Catch::Contains("loud"));
}

TEST_CASE("a logged name cannot forge a line or drive a terminal") {
  CHECK(logged("a\r\nb") == "a\\r\\nb\n");
  CHECK(logged("\x1b[2J") == "\\u{1b}[2J\n");
  CHECK(logged("a\0b"sv) == "a\\u{0}b\n");
  CHECK(logged("\u009b\u2028") == "\\u{9b}\\u{2028}\n");
}

TEST_CASE("logged bytes that are not UTF-8 are escaped") {
  CHECK(logged("\xff-\xc3") == "\\x{ff}-\\x{c3}\n");
}

TEST_CASE("a logged backslash cannot pass for an escape") { CHECK(logged("\\n") == "\\\\n\n"); }

TEST_CASE("quotes, braces and the letters of any language are logged as they are") {
  const std::string message = GENERATE("", "\"", R"(""a"" 'b' "c")", "{} {0} %v %n", "größe 注文");
  CHECK(logged(message) == message + "\n");
}

TEST_CASE("tokens are 22 URL-safe characters, and do not repeat") {
  std::set<std::string> tokens;
  std::set<char> characters;
  std::set<std::size_t> sizes;
  for (int count = 0; count < 1000; ++count) {
    const std::string token = random_token();
    tokens.insert(token);
    characters.insert_range(token);
    sizes.insert(token.size());
  }
  CHECK(tokens.size() == 1000);
  CHECK(sizes == std::set{22UZ});
  CHECK(std::string{std::from_range, characters} ==
        "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz");
}

TEST_CASE("random bytes come in the count asked for, and differ each time") {
  CHECK(random_bytes(33).size() == 33);
  CHECK(random_bytes(16) != random_bytes(16));
}

TEST_CASE("integers are stored with their highest byte first, at any alignment") {
  std::string bytes = "x";
  append_big_endian(bytes, std::uint32_t{0x01020304});
  append_big_endian(bytes, std::int16_t{-2});
  CHECK(bytes == "x\x01\x02\x03\x04\xff\xfe");
  CHECK(load_big_endian<std::uint32_t>(&bytes[1]) == 0x01020304);
  CHECK(load_big_endian<std::int16_t>(&bytes[5]) == -2);
}

TEST_CASE("a copy of shared bytes is the same memory, and outlives the original") {
  SharedBytes original{"body"sv};
  const SharedBytes copy = original;
  CHECK(copy.view().data() == original.view().data());
  original = {};
  CHECK(original.view().empty());
  CHECK(copy.view() == "body");
}

TEST_CASE("a list holds an item once, in order of arrival, until the item is destroyed") {
  struct Item {
    ListHook hook;
  };
  List<Item, &Item::hook> list;
  Item first;
  Item second;
  {
    Item brief;
    for (Item* item : {&first, &brief, &second, &first}) list.add(*item);
  }
  CHECK(list.take() == &first);
  CHECK(list.take() == &second);
  CHECK(list.take() == nullptr);
}

}  // namespace
}  // namespace ackmq
