#include "connection/channels.h"

#include "support/log.h"

namespace ackmq::connection {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method

namespace {

[[noreturn]] void throw_expected_method() {
  throw Error{ReplyCode::kUnexpectedFrame, "expected method frame, got non method frame instead"};
}

}  // namespace

bool Channels::on_frame(const Frame& frame, MethodId& method) {
  const auto found = channels_.find(frame.channel);
  if (found == channels_.end()) {
    open(frame, method);
    return true;
  }
  Channel* channel = found->second.get();
  if (channel == nullptr) {
    on_frame_while_closing(frame.channel, method);
    return true;
  }
  try {
    if (channel->awaits_content()) {
      method = BasicPublish::kId;
      channel->on_content(frame);
    } else if (frame.type != FrameType::kMethod) {
      throw_expected_method();
    } else if (method == ChannelClose::kId) {
      channels_.erase(found);
      link_->reply_after_own_changes();
      link_->send(frame.channel, ChannelCloseOk{});
    } else {
      return channel->on_method(method, frame.payload.substr(sizeof method));
    }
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
  channels_.at(number).reset();
  link_->work += 256;  // Throwing and logging are slow.
  link_->send(number, ChannelClose{.reply_code = std::to_underlying(error.code()),
                                   .reply_text = error.reply_text(),
                                   .failed_method = method});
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

void Channels::close_all() { channels_.clear(); }

}  // namespace ackmq::connection
