#include "config/schema.h"

#include <array>
#include <chrono>
#include <utility>

#include "config/values.h"

namespace ackmq::config {
namespace {

using namespace std::chrono_literals;

template <typename Member, typename Kind>
Binding into(Member Settings::* member, Kind kind, const std::string& shown_default) {
  const auto assign = [member, kind](Settings& settings, std::string_view input) {
    auto value = kind.parse(input);
    if (!value) return false;
    settings.*member = *std::move(value);
    return true;
  };
  return {.assign = assign, .allowed = kind.allowed(), .shown_default = shown_default};
}

template <typename Member, typename Kind>
Binding into(Member Settings::* member, Kind kind) {
  return into(member, kind, Kind::show(Settings{}.*member));
}

}  // namespace

std::span<const Setting> schema() {
  static const auto table = std::to_array<Setting>({
      {.key = "data_dir",
       .help = "Where messages, queues and users are stored",
       .binding = into(&Settings::data_dir, Path{},
                       "$STATE_DIRECTORY, else /var/lib/ackmq for root, else "
                       "${XDG_DATA_HOME:-~/.local/share}/ackmq")},
      {.key = "bind",
       .help = "The address to listen on; * is every interface",
       .binding = into(&Settings::bind, Address{})},
      {.key = "port",
       .help = "The AMQP port",
       .binding = into(&Settings::port, Number{.min = 1, .max = 65'535})},
      {.key = "log_level",
       .help = "The least severe messages to log",
       .binding = into(&Settings::log_level, LogLevel{})},
      {.key = "heartbeat",
       .help = "The heartbeat proposed to clients; 0 proposes none",
       .binding = into(&Settings::heartbeat, WholeSeconds{.max = 65'535s})},
      {.key = "handshake_timeout",
       .help = "How long a client may take to open its connection",
       .binding = into(&Settings::handshake_timeout, Duration{.min = 1ms, .max = 1h})},
      {.key = "channel_max",
       .help = "The most channels on one connection",
       .binding = into(&Settings::channel_max, Number{.min = 1, .max = 65'535})},
      {.key = "max_message_size",
       .help = "The largest message body",
       .binding = into(&Settings::max_message_size, Size{.min = 1, .max = 512_MiB})},
      {.key = "message_cache",
       .help = "The whole broker's memory for waiting messages; the rest stay on disk",
       .binding = into(&Settings::message_cache, Size{.min = 1_MiB})},
      {.key = "disk_free_limit",
       .help = "Block publishers below this much free disk; auto is 256MiB, or a quarter of the "
               "file system if that is less",
       .binding = into(&Settings::disk_free_limit, SizeOrAuto{})},
      {.key = "default_user",
       .help = "The user that the first start creates",
       .binding = into(&Settings::default_user, Text{}, "guest, from loopback only"),
       .rabbitmq_variable = "RABBITMQ_DEFAULT_USER"},
      {.key = "default_pass",
       .help = "The password of the user that the first start creates",
       .binding = into(&Settings::default_pass, Text{}),
       .rabbitmq_variable = "RABBITMQ_DEFAULT_PASS",
       .secret = true},
      {.key = "default_vhost",
       .help = "The virtual host that the first start creates",
       .binding = into(&Settings::default_vhost, Text{}),
       .rabbitmq_variable = "RABBITMQ_DEFAULT_VHOST"},
  });
  return table;
}

}  // namespace ackmq::config
