#include "client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "support/text.h"

namespace ackmq::bench {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method
using namespace std::literals;

namespace {

constexpr std::uint16_t kPrefetch = 300;

[[noreturn]] void throw_errno(const char* action) {
  throw std::system_error{errno, std::generic_category(), action};
}

}  // namespace

Client::Client(std::uint16_t port) : socket_{socket(AF_INET, SOCK_STREAM, 0)}, input_(256_KiB) {
  const auto address = std::bit_cast<sockaddr>(sockaddr_in{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}});
  const int on = 1;
  if (socket_ < 0 || setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      connect(socket_, &address, sizeof address) != 0) {
    throw_errno("connect");
  }
  output_ = kProtocolHeader;
  await_reply();
  call(ConnectionStartOk{.mechanism = "PLAIN", .response = {"\0guest\0guest"sv}, .locale = "en_US"},
       0);
  send(ConnectionTuneOk{.channel_max = 1, .frame_max = kLargestFrameMax}, 0);
  call(ConnectionOpen{.virtual_host = "/"}, 0);
  call(ChannelOpen{});
  call(ConfirmSelect{});
}

Client::~Client() { close(socket_); }

void Client::publish(std::string_view exchange, std::string_view key, const Properties& properties,
                     Bytes body) {
  const std::string encoded = properties.encode();
  append([&](auto& sink) {
    write_method_frame(sink, 1, BasicPublish{.exchange = exchange, .routing_key = key});
    write_header_frame(sink, 1, {.body_bytes = body.size(), .properties = encoded});
    write_frame(sink, FrameType::kBody, 1, [&](auto& payload) { payload.bytes(body); });
  });
  ++published_;
}

void Client::consume(std::string_view queue, std::function<void(const Delivery&)> on_delivery) {
  on_delivery_ = std::move(on_delivery);
  call(BasicQos{.prefetch_count = kPrefetch});
  call(BasicConsume{.queue = queue, .consumer_tag = "bench"});
}

std::string Client::await_reply() {
  while (!reply_) exchange({this}, 1s);
  return *std::exchange(reply_, std::nullopt);
}

void Client::exchange(std::initializer_list<Client*> clients, std::chrono::milliseconds patience) {
  std::vector<pollfd> sockets;
  for (Client* client : clients) {
    client->flush();
    sockets.push_back(
        {.fd = client->socket_,
         .events = static_cast<short>(client->output_.empty() ? POLLIN : POLLIN | POLLOUT)});
  }
  if (poll(sockets.data(), sockets.size(), static_cast<int>(patience.count())) < 0)
    throw_errno("poll");
  for (auto state = sockets.begin(); Client* client : clients) {
    if (((state++)->revents & ~POLLOUT) == 0) continue;
    client->receive();
    client->flush();
  }
}

void Client::flush() {
  if (output_.empty()) return;
  const ssize_t count =
      ::send(socket_, output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN) throw_errno("send");
  if (count > 0) output_.erase(0, static_cast<std::size_t>(count));
}

void Client::receive() {
  const ssize_t count = recv(socket_, &input_[input_bytes_], input_.size() - input_bytes_, 0);
  if (count < 0) throw_errno("recv");
  if (count == 0) throw std::runtime_error{"the broker closed the socket"};
  Bytes rest{input_.data(), input_bytes_ + static_cast<std::size_t>(count)};
  while (const std::optional<Frame> frame = peek_frame(rest, kLargestFrameMax)) {
    on_frame(*frame);
    rest.remove_prefix(frame->wire_bytes());
  }
  input_bytes_ = rest.size();
  std::ranges::copy(rest, input_.begin());
}

void Client::on_frame(const Frame& frame) {
  if (frame.type == FrameType::kMethod) {
    Reader reader{frame.payload};
    const auto method = reader.integer<MethodId>();
    on_method(method, reader.rest());
  } else if (frame.type == FrameType::kHeader) {
    delivery_properties_ = ContentHeader::read(frame.payload).properties;
  } else if (frame.type == FrameType::kBody) {
    on_delivery_({.tag = delivery_tag_, .properties = delivery_properties_, .body = frame.payload});
  }
}

void Client::on_method(MethodId method, Bytes arguments) {
  switch (method) {
    case BasicDeliver::kId:
      delivery_tag_ = decode<BasicDeliver>(arguments).delivery_tag;
      break;
    case BasicAck::kId: {
      const auto ack = decode<BasicAck>(arguments);
      if (ack.multiple) confirmed_through_ = ack.delivery_tag;
      confirmed_early_.insert(ack.delivery_tag);
      while (!confirmed_early_.empty() && *confirmed_early_.begin() <= confirmed_through_ + 1) {
        confirmed_through_ = std::max(confirmed_through_,
                                      confirmed_early_.extract(confirmed_early_.begin()).value());
      }
      break;
    }
    case BasicNack::kId:
      throw std::runtime_error{"a publish was nacked"};
    case ChannelClose::kId:
    case ConnectionClose::kId:
      throw std::runtime_error{
          text("closed by the broker: {}", decode<ChannelClose>(arguments).reply_text)};
    default:
      reply_ = arguments;
  }
}

}  // namespace ackmq::bench
