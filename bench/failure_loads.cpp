// Measures what a broker does when consumers fail. docs/performance.md describes the loads.

#include <algorithm>
#include <exception>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>

#include "client.h"
#include "support/text.h"

namespace ackmq::bench {
namespace {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method
using namespace std::literals;
using Delivery = Client::Delivery;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::uint64_t kConfirmWindow = 1000;
constexpr std::uint64_t kMostBacklog = 100'000;
constexpr std::string_view kWork = "failure-loads.work";
constexpr std::string_view kOther = "failure-loads.other";
constexpr std::string_view kProbe = "failure-loads.probe";
constexpr std::string_view kExchange = "failure-loads";

struct Options {
  std::uint16_t port;
  std::string pid;
  std::uint64_t count;
};

/// A producer, two consumers and fresh durable queues, which are deleted afterwards.
class Load {
 public:
  explicit Load(Options chosen) : options{std::move(chosen)} {
    std::ranges::generate(body_, [this] { return static_cast<char>(random()); });
    clean_up();
  }

  void clean_up() {
    for (const std::string_view queue : {kWork, kOther, kProbe})
      admin.call(QueueDelete{.queue = queue});
    admin.call(ExchangeDelete{.exchange = kExchange});
  }

  void declare(std::string_view queue, const Table& arguments = {}) {
    admin.call(QueueDeclare{.queue = queue, .durable = true, .arguments = arguments.view()});
  }

  std::uint64_t ready_in(std::string_view queue) {
    return decode<QueueDeclareOk>(admin.call(QueueDeclare{.queue = queue, .passive = true}))
        .message_count;
  }

  /// Persistent, with a time in its body.
  void publish(std::string_view key, Properties properties = {}, std::string_view exchange = "",
               Clock::time_point time = {}) {
    properties.delivery_mode = 2;
    store_big_endian(body_.data(), time.time_since_epoch().count());
    producer.publish(exchange, key, properties, body_);
  }

  void finish(Client& consumer, const Delivery& delivery) {
    consumer.send(BasicAck{.delivery_tag = delivery.tag});
    ++finished;
  }

  void consume_and_finish(std::string_view queue) {
    finisher.consume(queue, [this](const Delivery& delivery) { finish(finisher, delivery); });
  }

  void turn() { Client::exchange({&producer, &worker, &finisher}, 1ms); }

  /// Until `count` more are confirmed, never getting more than `backlog` ahead of those finished.
  void produce(std::uint64_t count, std::uint64_t backlog, const auto& publish_one) {
    const std::uint64_t end = producer.published() + count;
    while (producer.published() < end || producer.unconfirmed() != 0) {
      while (producer.published() < end && producer.unconfirmed() < kConfirmWindow &&
             producer.published() - finished < backlog) {
        publish_one();
      }
      turn();
    }
  }

  std::string throughput(const auto& publish_one) {
    const Clock::time_point start = Clock::now();
    produce(options.count, kMostBacklog, publish_one);
    while (finished < options.count) turn();
    return text("{:.0f} messages/s",
                static_cast<double>(finished) /
                    std::chrono::duration<double>{Clock::now() - start}.count());
  }

  [[nodiscard]] std::uint64_t peak_resident_mib() const {
    std::ifstream status{"/proc/" + options.pid + "/status"};
    std::uint64_t kib = 0;
    for (std::string word; status >> word;) {
      if (word == "VmHWM:") status >> kib;
    }
    return kib / 1024;
  }

  Options options;
  Client admin{options.port};
  Client producer{options.port};
  Client worker{options.port};
  Client finisher{options.port};
  std::uint64_t finished = 0;
  std::minstd_rand random{std::random_device{}()};

 private:
  std::string body_ = std::string(256, '\0');
};

Table dead_letters_to(std::string_view queue) {
  return {{"x-dead-letter-exchange", ""}, {"x-dead-letter-routing-key", queue}};
}

Milliseconds age_of(const Delivery& delivery) {
  return Clock::now().time_since_epoch() -
         Clock::duration{load_big_endian<Clock::rep>(delivery.body.data())};
}

std::string reject(Load& load) {
  load.declare(kOther);
  load.declare(kWork, dead_letters_to(kOther));
  load.worker.consume(kWork, [&](const Delivery& delivery) {
    load.worker.send(BasicReject{.delivery_tag = delivery.tag});
  });
  load.consume_and_finish(kOther);
  return load.throughput([&] { load.publish(kWork); });
}

std::string ttl_retry(Load& load) {
  Table waiting = dead_letters_to(kWork);
  waiting.add("x-message-ttl", std::int64_t{50});
  load.declare(kOther, waiting);
  load.declare(kWork, dead_letters_to(kOther));
  load.worker.consume(kWork, [&](const Delivery& delivery) {
    if (Properties::decode(delivery.properties).headers) return load.finish(load.worker, delivery);
    load.worker.send(BasicReject{.delivery_tag = delivery.tag});
  });
  return load.throughput([&] { load.publish(kWork); });
}

std::string priority(Load& load) {
  load.declare(kWork, {{"x-max-priority", std::int64_t{9}}});
  load.consume_and_finish(kWork);
  return load.throughput(
      [&] { load.publish(kWork, {.priority = static_cast<std::uint8_t>(load.random() % 10)}); });
}

std::string delayed(Load& load) {
  // All are waiting before the first is due. Then 100,000 are due each second, in random order.
  const auto spread = 10us * load.options.count;
  const Clock::time_point first_due = Clock::now() + 1s + spread;
  load.declare(kWork);
  load.admin.call(ExchangeDeclare{.exchange = kExchange,
                                  .type = "x-delayed-message",
                                  .durable = true,
                                  .arguments = Table{{"x-delayed-type", "fanout"}}.view()});
  load.admin.call(QueueBind{.queue = kWork, .exchange = kExchange});
  std::vector<Milliseconds> lateness;
  lateness.reserve(load.options.count);
  load.finisher.consume(kWork, [&](const Delivery& delivery) {
    lateness.push_back(age_of(delivery));
    load.finish(load.finisher, delivery);
  });
  load.produce(load.options.count, UINT64_MAX, [&] {
    const Clock::time_point now = Clock::now();
    const auto delay = ceil<std::chrono::milliseconds>(
        first_due - now + (10us * (load.random() % load.options.count)));
    const Table headers{{"x-delay", std::int64_t{delay.count()}}};
    load.publish("", {.headers = headers.view()}, kExchange, now + delay);
  });
  const Milliseconds to_spare = first_due - Clock::now();
  if (to_spare < 0ms) throw std::runtime_error{"messages came due before all were published"};
  while (load.finished < load.options.count) load.turn();
  std::ranges::sort(lateness);
  if (lateness.front() < 0ms) throw std::runtime_error{"a message came early"};
  return text(
      "{:.1f} ms late at p99, {:.1f} ms at most, {} MiB at peak, published with {:.0f} ms to spare",
      lateness[lateness.size() * 99 / 100].count(), lateness.back().count(),
      load.peak_resident_mib(), to_spare.count());
}

std::string deduplication(Load& load) {
  load.declare(kWork, {{"x-deduplication-window", std::int64_t{3'600'000}}});
  load.consume_and_finish(kWork);
  // Ids in no order, like UUIDs.
  const auto publish = [&](std::uint64_t number) {
    const std::uint64_t mixed = number * 0x9E3779B97F4A7C15U;
    load.publish(kWork, {.message_id = text("{:016x}-{:016x}", mixed, std::byteswap(mixed))});
  };
  const std::string rate = load.throughput([&] { publish(load.producer.published()); });
  const std::uint64_t repeats = load.options.count / 100;
  const Clock::time_point start = Clock::now();
  load.produce(repeats, UINT64_MAX, [&] { publish(load.random() % load.options.count); });
  const std::chrono::duration<double> took = Clock::now() - start;
  load.finisher.call(BasicQos{});
  if (load.finished != load.options.count || load.ready_in(kWork) != 0)
    throw std::runtime_error{"a duplicate got through"};
  return text("{}, then {:.0f} duplicates/s, {} MiB at peak", rate,
              static_cast<double>(repeats) / took.count(), load.peak_resident_mib());
}

std::string expiry(Load& load) {
  const Clock::time_point due = Clock::now() + 1s + (10us * load.options.count);
  load.declare(kOther);
  load.declare(kProbe);
  load.declare(kWork, dead_letters_to(kOther));
  load.produce(load.options.count, UINT64_MAX, [&] {
    load.publish(kWork, {.expiration = std::to_string(
                             ceil<std::chrono::milliseconds>(due - Clock::now()).count())});
  });
  Milliseconds slowest{};
  load.finisher.consume(kProbe,
                        [&](const Delivery& delivery) { load.finish(load.finisher, delivery); });
  while (load.ready_in(kOther) < load.options.count) {
    const Clock::time_point start = Clock::now();
    const std::uint64_t before = load.finished;
    load.publish(kProbe);
    while (load.finished == before || load.producer.unconfirmed() != 0) load.turn();
    load.ready_in(kProbe);
    if (Clock::now() >= due) slowest = std::max<Milliseconds>(slowest, Clock::now() - start);
  }
  return text("all dead-lettered in {:.0f} ms, while another client waited {:.1f} ms at most",
              Milliseconds{Clock::now() - due}.count(), slowest.count());
}

int run(const std::vector<std::string>& arguments) {
  const std::map<std::string, std::string (*)(Load&)> loads{
      {"reject", reject},   {"ttl-retry", ttl_retry},         {"priority", priority},
      {"delayed", delayed}, {"deduplication", deduplication}, {"expiry", expiry}};
  if (arguments.size() != 4 || !loads.contains(arguments[0])) {
    std::cerr << "Usage: failure-loads reject|ttl-retry|priority|delayed|deduplication|expiry "
                 "MESSAGES PORT BROKER_PID\n";
    return 2;
  }
  Load load{{.port = static_cast<std::uint16_t>(std::stoul(arguments[2])),
             .pid = arguments[3],
             .count = std::stoull(arguments[1])}};
  std::cout << arguments[0] << ": " << loads.at(arguments[0])(load) << '\n';
  load.clean_up();
  return 0;
}

}  // namespace
}  // namespace ackmq::bench

int main(int argc, char** argv) try {
  return ackmq::bench::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "failure-loads: " << error.what() << '\n';
  return 1;
}
