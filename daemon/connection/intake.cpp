#include "connection/intake.h"

#include <charconv>

#include "protocol/error.h"

namespace ackmq::connection {
namespace {

using protocol::Error;
using protocol::FrameType;
using protocol::ReplyCode;

/// The routing keys in a CC or BCC header.
protocol::ArrayView keys_in(const protocol::Field& header) {
  if (const auto keys = header.array()) return *keys;
  throw Error{ReplyCode::kPreconditionFailed,
              "invalid message: {{unacceptable_type_in_header,\"CC or BCC\",{}}}",
              header.type_name()};
}

std::chrono::milliseconds parse_expiration(std::string_view expiration) {
  const std::string_view digits = expiration.substr(expiration.starts_with('+') ? 1 : 0);
  std::int64_t ms = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), ms);
  if (error == std::errc{} && end == digits.end() && ms >= 0 && ms <= dispatch::kLongestMs) {
    return std::chrono::milliseconds{ms};
  }
  throw Error{ReplyCode::kPreconditionFailed,
              "invalid expiration '{}': expected milliseconds from 0 to {}", expiration,
              dispatch::kLongestMs};
}

}  // namespace

void Intake::begin(const protocol::BasicPublish& method) {
  if (method.immediate) throw Error{ReplyCode::kNotImplemented, "immediate=true"};
  // Mostly they are what they were last time, and comparing is the cheaper.
  if (exchange_ != method.exchange) exchange_ = method.exchange;
  if (routing_key_ != method.routing_key) routing_key_ = method.routing_key;
  arrival_.mandatory = method.mandatory;
  expecting_ = FrameType::kHeader;
}

bool Intake::add(const protocol::Frame& frame, std::string_view reply_queue) {
  if (expecting_ == FrameType::kBody && missing_bytes_ == 0) return true;
  if (frame.type != expecting_) {
    throw Error{ReplyCode::kUnexpectedFrame, "expected {} frame instead",
                expecting_ == FrameType::kHeader
                    ? "content header for class 60, got non content header"
                    : "content body, got non content body"};
  }
  if (frame.type == FrameType::kHeader) {
    add_header(frame.payload, reply_queue);
  } else {
    add_body(frame.payload);
  }
  expecting_ = FrameType::kBody;
  return missing_bytes_ == 0;
}

void Intake::reset() {
  link_->release(std::exchange(held_bytes_, 0));
  arrival_.message = {};
  expecting_ = FrameType::kMethod;
}

void Intake::add_header(Bytes payload, std::string_view reply_queue) {
  const auto header = protocol::ContentHeader::read(payload);
  if (header.class_id != protocol::kBasicClass) {
    throw Error{ReplyCode::kUnexpectedFrame,
                "expected content header for class 60, got one for class {} instead",
                header.class_id};
  }
  if (const std::size_t limit = link_->broker->options().max_message_bytes;
      header.body_bytes > limit) {
    throw Error{ReplyCode::kPreconditionFailed,
                "message size {} is larger than configured max size {}", header.body_bytes, limit};
  }
  auto properties = protocol::Properties::decode(header.properties);
  check(properties);
  link_->hold(header.body_bytes + payload.size());
  held_bytes_ = header.body_bytes + payload.size();
  missing_bytes_ = header.body_bytes;

  const auto bcc = properties.headers ? properties.headers->find("BCC") : std::nullopt;
  const bool wants_direct_reply = properties.reply_to == routing::kReplyTo;
  if (!bcc && !wants_direct_reply) {
    build(header.properties, properties, {});
    return;
  }
  if (wants_direct_reply) {
    if (reply_queue.empty()) {
      throw Error{ReplyCode::kPreconditionFailed, "fast reply consumer does not exist"};
    }
    properties.reply_to = reply_queue;
  }
  const auto headers =
      protocol::Table::without(properties.headers.value_or(protocol::TableView{}), "BCC");
  if (properties.headers) properties.headers = headers.view();
  const std::string encoded = properties.encode();
  build(encoded, protocol::Properties::decode(encoded),
        bcc ? keys_in(*bcc) : protocol::ArrayView{});
}

void Intake::check(const protocol::Properties& properties) const {
  if (properties.user_id && *properties.user_id != link_->login.user) {
    throw Error{ReplyCode::kPreconditionFailed,
                "user_id property set to '{}' but authenticated user was '{}'", *properties.user_id,
                link_->login.user};
  }
}

/// `properties` borrows from `encoded`.
void Intake::build(Bytes encoded, const protocol::Properties& properties, protocol::ArrayView bcc) {
  arrival_.message = dispatch::Message{{.persistent = properties.persistent(),
                                        .ttl = properties.expiration.transform(parse_expiration),
                                        .exchange = exchange_,
                                        .routing_key = routing_key_,
                                        .bcc = bcc,
                                        .properties = encoded},
                                       missing_bytes_};
  arrival_.exchange = exchange_;
  // The same bytes in the message's copy, since the frame will be gone when the body is whole.
  const dispatch::Content content = arrival_.message.content();
  arrival_.address = {.key = routing_key_, .properties = content.properties};
  if (!properties.headers) return;
  const Bytes headers = properties.headers->bytes();
  arrival_.address.headers = protocol::TableView{content.properties.substr(
      static_cast<std::size_t>(headers.data() - encoded.data()), headers.size())};
  arrival_.address.bcc = content.bcc;
  if (const auto cc = arrival_.address.headers.find("CC")) arrival_.address.cc = keys_in(*cc);
}

void Intake::add_body(Bytes payload) {
  if (payload.size() > missing_bytes_) {
    throw Error{ReplyCode::kFrameError, "content body is {} octets longer than its header said",
                payload.size() - missing_bytes_};
  }
  payload.copy(arrival_.message.unfilled_body(missing_bytes_).data(), payload.size());
  missing_bytes_ -= payload.size();
}

}  // namespace ackmq::connection
