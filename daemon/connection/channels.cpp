#include "connection/channels.h"

#include "support/log.h"

namespace ackmq::connection {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method

namespace {

[[noreturn]] void throw_expected_method() {
  throw Error{ReplyCode::kUnexpectedFrame, "expected method frame, got non method frame instead"};
}

/// How long the close for a method that has no reply waits for the client's next request. Were it
/// to overtake that request, Java's client would throw an unchecked exception in place of the
/// IOException that programs catch. With RabbitMQ, the request is first.
constexpr Duration kCloseDelay = std::chrono::milliseconds{20};

/// 0 stands for content.
bool has_reply(MethodId method) {
  return method != 0 && method != BasicPublish::kId && method != BasicAck::kId &&
         method != BasicNack::kId && method != BasicReject::kId;
}

}  // namespace

Channel* Channels::find_open(ChannelNumber number) {
  if (last_ == nullptr || last_->number() != number) {
    const auto found = channels_.find(number);
    last_ = found == channels_.end() ? nullptr : found->second.get();
  }
  return last_;
}

bool Channels::on_frame(const Frame& frame, MethodId& method) {
  Channel* channel = find_open(frame.channel);
  if (channel == nullptr) {
    if (channels_.contains(frame.channel)) {
      on_frame_while_closing(frame.channel, method);
    } else {
      open(frame, method);
    }
    return true;
  }
  try {
    if (channel->awaits_content()) {
      method = BasicPublish::kId;
      return channel->on_content(frame);
    }
    if (frame.type != FrameType::kMethod) {
      throw_expected_method();
    }
    if (method != ChannelClose::kId)
      return channel->on_method(method, frame.payload.substr(sizeof method));
    last_ = nullptr;
    channels_.erase(frame.channel);
    link_->reply_after_own_changes();
    link_->send(frame.channel, ChannelCloseOk{});
  } catch (const UnknownDeliveryTag& error) {
    fail(frame.channel, error, method, explain(frame.channel, error.tag));
  } catch (const Error& error) {
    if (error.closes_connection()) throw;
    fail(frame.channel, error, method, "");
  }
  return true;
}

void Channels::open(const Frame& frame, MethodId method) {
  if (frame.type != FrameType::kMethod) throw_expected_method();
  // When both sides close at once, the client's answer may come after its own close was answered.
  if (method == ChannelCloseOk::kId) return;
  if (channels_.size() >= link_->login.channel_max) {
    throw Error{ReplyCode::kNotAllowed,
                "number of channels opened ({}) has reached the negotiated channel_max ({})",
                channels_.size(), link_->login.channel_max};
  }
  if (method != ChannelOpen::kId) throw Error{ReplyCode::kChannelError, "expected 'channel.open'"};
  channels_.emplace(frame.channel, std::make_unique<Channel>(*link_, frame.channel));
  link_->send(frame.channel, ChannelOpenOk{});
}

void Channels::on_frame_while_closing(ChannelNumber number, MethodId method) {
  if (has_reply(method)) send_close(number);
  if (method == ChannelCloseOk::kId) channels_.erase(number);
  if (method != ChannelClose::kId) return;
  link_->reply_after_own_changes();
  link_->send(number, ChannelCloseOk{});
}

void Channels::fail(ChannelNumber number, const Error& error, MethodId method,
                    std::string_view explanation) {
  // Clients probe with passive declares, so a missing object is no cause for alarm.
  log::write(error.code() == ReplyCode::kNotFound ? log::Level::kInfo : log::Level::kWarning,
             text("{} (user '{}'): closing channel {}: {}{}", link_->peer.address,
                  link_->login.user, number, std::string_view{error.what()}, explanation));
  last_ = nullptr;
  channels_.at(number).reset();
  link_->work += 256;  // Throwing and logging are slow.
  unsent_closes_.insert_or_assign(number, UnsentClose{error.code(), error.reply_text(), method});
  if (has_reply(method)) {
    send_close(number);
  } else {
    link_->engine().wake_at(*this, link_->engine().now() + kCloseDelay);
  }
}

void Channels::send_close(ChannelNumber number) {
  const auto unsent = unsent_closes_.extract(number);
  if (!unsent) return;
  const auto& [code, reply_text, method] = unsent.mapped();
  link_->send(number, ChannelClose{.reply_code = std::to_underlying(code),
                                   .reply_text = reply_text,
                                   .failed_method = method});
}

void Channels::run() {
  while (!unsent_closes_.empty()) send_close(unsent_closes_.begin()->first);
}

std::string Channels::explain(ChannelNumber number, dispatch::DeliveryTag tag) const {
  const bool issued = channels_.at(number)->session().issued(tag);
  for (const auto& [other, channel] : channels_) {
    if (!channel || !channel->session().holds(tag)) continue;
    return text(" ({}from another channel: channel {} holds it, and only that one can settle it)",
                issued ? "already settled here, or " : "", other);
  }
  return issued ? " (already settled: acked, nacked or rejected before, or acked automatically)"
                : " (never issued on this channel)";
}

void Channels::close_all() {
  run();
  last_ = nullptr;
  channels_.clear();
}

}  // namespace ackmq::connection
