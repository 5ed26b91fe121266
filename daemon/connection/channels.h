#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <memory>
#include <string>

#include "connection/channel.h"

namespace ackmq::connection {

/// A connection's channels: their opening and closing, and the errors that close only one.
class Channels final : dispatch::Task {
 public:
  explicit Channels(Link& link) : link_{&link} {}

  /// `method` is the frame's, or 0 if it is not a method frame; it becomes the one to blame if this
  /// throws. False, with nothing done, if the frame must be offered again once the journal has
  /// made progress.
  [[nodiscard]] bool on_frame(const protocol::Frame& frame, protocol::MethodId& method);
  void close_all();

 private:
  struct UnsentClose {
    protocol::ReplyCode code;
    std::string text;
    protocol::MethodId method;
  };

  /// Sends the closes that are still unsent.
  void run() override;
  [[nodiscard]] Channel* find_open(ChannelNumber number);
  void send_close(ChannelNumber number);
  void open(const protocol::Frame& frame, protocol::MethodId method);
  void on_frame_while_closing(ChannelNumber number, protocol::MethodId method);
  void fail(ChannelNumber number, const protocol::Error& error, protocol::MethodId method,
            std::string_view explanation);
  [[nodiscard]] std::string explain(ChannelNumber number, dispatch::DeliveryTag tag) const;

  Link* link_;
  /// Null for a channel that we have closed, until the client confirms that.
  boost::unordered_flat_map<ChannelNumber, std::unique_ptr<Channel>> channels_;
  Channel* last_ = nullptr;  ///< Frames come in long runs for one channel.
  std::map<ChannelNumber, UnsentClose> unsent_closes_;
};

}  // namespace ackmq::connection
