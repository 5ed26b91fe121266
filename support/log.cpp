#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>
#include <ranges>
#include <utility>

namespace ackmq::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made{"ackmq", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %-7l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  using namespace spdlog::level;
  constexpr std::array kLevels{level_enum::debug, level_enum::info, warn, err};
  return kLevels.at(std::to_underlying(level));
}

/// The library's debug escaping, less its quoting.
std::string escaped(std::string_view message) {
  std::string line;
  for (const auto piece : std::views::split(message, '"')) {
    if (piece.begin() != message.begin()) line += '"';
    const std::string quoted = text("{:?}", std::string_view{piece});
    line.append(quoted, 1, quoted.size() - 2);
  }
  return line;
}

}  // namespace

void set_level(Level level) { logger().set_level(to_spdlog(level)); }

bool enabled(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, std::string_view message) {
  logger().log(to_spdlog(level), spdlog::string_view_t{escaped(message)});
}

}  // namespace ackmq::log
