#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <exception>
#include <span>

#include "config/load.h"
#include "connection/broker.h"
#include "net/server.h"
#include "storage/rocks_journal.h"
#include "support/log.h"
#include "support/version.h"

namespace ackmq {
namespace {

/// Raises the limit on open files as far as it goes, and keeps the store's share of it.
std::size_t connections_allowed() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  constexpr rlim_t kReserved = storage::RocksJournal::kFileDescriptors;
  if (limit.rlim_cur > kReserved) return limit.rlim_cur - kReserved;
  throw std::runtime_error{text("the limit on open files is {}, and ackmq needs more than {}",
                                limit.rlim_cur, kReserved)};
}

void serve(const config::Settings& settings) {
  net::Server server{
      {.bind = settings.bind, .port = settings.port, .max_connections = connections_allowed()}};
  storage::RocksJournal journal{{.data_dir = settings.data_dir,
                                 .disk_free_limit = settings.disk_free_limit,
                                 .post = [&server](auto task) { server.post(std::move(task)); }}};
  log::info("ackmq {}, with data in {}", version(), settings.data_dir.string());
  connection::Broker broker{journal,
                            journal.recover(),
                            {.heartbeat = settings.heartbeat,
                             .handshake_timeout = settings.handshake_timeout,
                             .channel_max = settings.channel_max,
                             .max_message_bytes = settings.max_message_size,
                             .cache_bytes = settings.message_cache,
                             .first_user = settings.default_user,
                             .first_password = settings.default_pass,
                             .first_vhost = settings.default_vhost},
                            server.clock().now()};
  server.run(broker);
  log::info("stopped");
}

}  // namespace
}  // namespace ackmq

int main(int argc, char** argv) try {
  using namespace ackmq;  // NOLINT(*-using-namespace)
  const auto settings =
      config::load({argv, static_cast<std::size_t>(argc)}, config::process_environment());
  if (!settings) return settings.error().status;
  log::set_level(settings->log_level);
  umask(S_IRWXG | S_IRWXO);
  // A closed log pipe must not stop the broker, and a file size limit must fail as a write.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  serve(*settings);
  return 0;
} catch (const std::exception& error) {
  ackmq::log::write(ackmq::log::Level::kError, error.what());
  return 1;
}
