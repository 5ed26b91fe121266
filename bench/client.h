#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <vector>

#include "protocol/frame.h"
#include "protocol/properties.h"
#include "support/pinned.h"

namespace ackmq::bench {

using Clock = std::chrono::steady_clock;

/// One connection with one channel, to a broker on loopback as guest. It is light enough that the
/// broker is what is measured. Anything unexpected throws.
class Client : Pinned {
 public:
  /// The body must fit one frame. All of it is borrowed.
  struct Delivery {
    std::uint64_t tag = 0;
    Bytes properties;
    Bytes body;
  };

  explicit Client(std::uint16_t port);
  ~Client();

  void send(const auto& method, protocol::ChannelNumber channel = 1) {
    append([&](auto& sink) { protocol::write_method_frame(sink, channel, method); });
  }

  /// Waits for the reply, and returns its arguments.
  std::string call(const auto& method, protocol::ChannelNumber channel = 1) {
    send(method, channel);
    return await_reply();
  }

  /// Confirms must be on.
  void publish(std::string_view exchange, std::string_view key,
               const protocol::Properties& properties, Bytes body);
  [[nodiscard]] std::uint64_t published() const { return published_; }
  [[nodiscard]] std::uint64_t unconfirmed() const {
    return published_ - confirmed_through_ - confirmed_early_.size();
  }

  void consume(std::string_view queue, std::function<void(const Delivery&)> on_delivery);

  /// Writes what each has to write, waits up to `patience` for input, and handles it.
  static void exchange(std::initializer_list<Client*> clients, std::chrono::milliseconds patience);

 private:
  void append(const auto& write) {
    protocol::Measurer measurer;
    write(measurer);
    output_.resize(output_.size() + measurer.size());
    protocol::Writer writer{std::span{output_}.last(measurer.size())};
    write(writer);
  }

  std::string await_reply();
  void flush();
  void receive();
  void on_frame(const protocol::Frame& frame);
  void on_method(protocol::MethodId method, Bytes arguments);

  int socket_;
  std::string output_;
  std::vector<char> input_;
  std::size_t input_bytes_ = 0;
  std::optional<std::string> reply_;
  std::function<void(const Delivery&)> on_delivery_;
  std::uint64_t delivery_tag_ = 0;
  std::string delivery_properties_;
  std::uint64_t published_ = 0;
  std::uint64_t confirmed_through_ = 0;
  std::set<std::uint64_t> confirmed_early_;
};

}  // namespace ackmq::bench
