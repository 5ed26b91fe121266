#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/codec.h"

/// The methods of AMQP 0-9-1 and of RabbitMQ's extensions, each described once. Their strings and
/// tables are borrowed.
namespace ackmq::protocol {

/// The class id, then the method id, as they are on the wire.
using MethodId = std::uint32_t;

template <std::uint16_t kClass, std::uint16_t kMethod>
struct Method {
  static constexpr MethodId kId = MethodId{kClass} << 16U | kMethod;
};

template <std::uint16_t kClass, std::uint16_t kMethod>
struct EmptyMethod : Method<kClass, kMethod> {
  void fields(auto /*visit*/) const {}
};

struct ConnectionStart : Method<10, 10> {
  std::uint8_t version_major = 0;
  std::uint8_t version_minor = 0;
  TableView server_properties;
  LongString mechanisms;
  LongString locales;
  void fields(this auto& m, auto visit) {
    visit(m.version_major, m.version_minor, m.server_properties, m.mechanisms, m.locales);
  }
};

struct ConnectionStartOk : Method<10, 11> {
  TableView client_properties;
  std::string_view mechanism;
  LongString response;
  std::string_view locale;
  void fields(this auto& m, auto visit) {
    visit(m.client_properties, m.mechanism, m.response, m.locale);
  }
};

struct ConnectionTune : Method<10, 30> {
  std::uint16_t channel_max = 0;
  std::uint32_t frame_max = 0;
  std::uint16_t heartbeat = 0;
  void fields(this auto& m, auto visit) { visit(m.channel_max, m.frame_max, m.heartbeat); }
};

struct ConnectionTuneOk : Method<10, 31> {
  std::uint16_t channel_max = 0;
  std::uint32_t frame_max = 0;
  std::uint16_t heartbeat = 0;
  void fields(this auto& m, auto visit) { visit(m.channel_max, m.frame_max, m.heartbeat); }
};

struct ConnectionOpen : Method<10, 40> {
  std::string_view virtual_host;
  std::string_view capabilities;
  bool insist = false;
  void fields(this auto& m, auto visit) { visit(m.virtual_host, m.capabilities, m.insist); }
};

struct ConnectionOpenOk : Method<10, 41> {
  std::string_view known_hosts;
  void fields(this auto& m, auto visit) { visit(m.known_hosts); }
};

struct ConnectionClose : Method<10, 50> {
  std::uint16_t reply_code = 0;
  std::string_view reply_text;
  MethodId failed_method = 0;
  void fields(this auto& m, auto visit) { visit(m.reply_code, m.reply_text, m.failed_method); }
};

struct ConnectionCloseOk : EmptyMethod<10, 51> {};

struct ConnectionBlocked : Method<10, 60> {
  std::string_view reason;
  void fields(this auto& m, auto visit) { visit(m.reason); }
};

struct ConnectionUnblocked : EmptyMethod<10, 61> {};

struct ConnectionUpdateSecret : Method<10, 70> {
  LongString new_secret;
  std::string_view reason;
  void fields(this auto& m, auto visit) { visit(m.new_secret, m.reason); }
};

struct ConnectionUpdateSecretOk : EmptyMethod<10, 71> {};

struct ChannelOpen : Method<20, 10> {
  std::string_view out_of_band;
  void fields(this auto& m, auto visit) { visit(m.out_of_band); }
};

struct ChannelOpenOk : Method<20, 11> {
  LongString channel_id;
  void fields(this auto& m, auto visit) { visit(m.channel_id); }
};

struct ChannelFlow : Method<20, 20> {
  bool active = false;
  void fields(this auto& m, auto visit) { visit(m.active); }
};

struct ChannelFlowOk : Method<20, 21> {
  bool active = false;
  void fields(this auto& m, auto visit) { visit(m.active); }
};

struct ChannelClose : Method<20, 40> {
  std::uint16_t reply_code = 0;
  std::string_view reply_text;
  MethodId failed_method = 0;
  void fields(this auto& m, auto visit) { visit(m.reply_code, m.reply_text, m.failed_method); }
};

struct ChannelCloseOk : EmptyMethod<20, 41> {};

struct AccessRequest : Method<30, 10> {
  std::string_view realm;
  std::uint8_t flags = 0;
  void fields(this auto& m, auto visit) { visit(m.realm, m.flags); }
};

struct AccessRequestOk : Method<30, 11> {
  std::uint16_t ticket = 0;
  void fields(this auto& m, auto visit) { visit(m.ticket); }
};

struct ExchangeDeclare : Method<40, 10> {
  std::uint16_t ticket = 0;
  std::string_view exchange;
  std::string_view type;
  bool passive = false;
  bool durable = false;
  bool auto_delete = false;
  bool internal = false;
  bool no_wait = false;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.exchange, m.type, m.passive, m.durable, m.auto_delete, m.internal, m.no_wait,
          m.arguments);
  }
};

struct ExchangeDeclareOk : EmptyMethod<40, 11> {};

struct ExchangeDelete : Method<40, 20> {
  std::uint16_t ticket = 0;
  std::string_view exchange;
  bool if_unused = false;
  bool no_wait = false;
  void fields(this auto& m, auto visit) { visit(m.ticket, m.exchange, m.if_unused, m.no_wait); }
};

struct ExchangeDeleteOk : EmptyMethod<40, 21> {};

struct ExchangeBind : Method<40, 30> {
  std::uint16_t ticket = 0;
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait = false;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.destination, m.source, m.routing_key, m.no_wait, m.arguments);
  }
};

struct ExchangeBindOk : EmptyMethod<40, 31> {};

struct ExchangeUnbind : Method<40, 40> {
  std::uint16_t ticket = 0;
  std::string_view destination;
  std::string_view source;
  std::string_view routing_key;
  bool no_wait = false;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.destination, m.source, m.routing_key, m.no_wait, m.arguments);
  }
};

struct ExchangeUnbindOk : EmptyMethod<40, 51> {};

struct QueueDeclare : Method<50, 10> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  bool passive = false;
  bool durable = false;
  bool exclusive = false;
  bool auto_delete = false;
  bool no_wait = false;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.queue, m.passive, m.durable, m.exclusive, m.auto_delete, m.no_wait,
          m.arguments);
  }
};

struct QueueDeclareOk : Method<50, 11> {
  std::string_view queue;
  std::uint32_t message_count = 0;
  std::uint32_t consumer_count = 0;
  void fields(this auto& m, auto visit) { visit(m.queue, m.message_count, m.consumer_count); }
};

struct QueueBind : Method<50, 20> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  bool no_wait = false;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.queue, m.exchange, m.routing_key, m.no_wait, m.arguments);
  }
};

struct QueueBindOk : EmptyMethod<50, 21> {};

struct QueuePurge : Method<50, 30> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  bool no_wait = false;
  void fields(this auto& m, auto visit) { visit(m.ticket, m.queue, m.no_wait); }
};

struct QueuePurgeOk : Method<50, 31> {
  std::uint32_t message_count = 0;
  void fields(this auto& m, auto visit) { visit(m.message_count); }
};

struct QueueDelete : Method<50, 40> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  bool if_unused = false;
  bool if_empty = false;
  bool no_wait = false;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.queue, m.if_unused, m.if_empty, m.no_wait);
  }
};

struct QueueDeleteOk : Method<50, 41> {
  std::uint32_t message_count = 0;
  void fields(this auto& m, auto visit) { visit(m.message_count); }
};

struct QueueUnbind : Method<50, 50> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.queue, m.exchange, m.routing_key, m.arguments);
  }
};

struct QueueUnbindOk : EmptyMethod<50, 51> {};

struct BasicQos : Method<60, 10> {
  std::uint32_t prefetch_size = 0;
  std::uint16_t prefetch_count = 0;
  bool global = false;
  void fields(this auto& m, auto visit) { visit(m.prefetch_size, m.prefetch_count, m.global); }
};

struct BasicQosOk : EmptyMethod<60, 11> {};

struct BasicConsume : Method<60, 20> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  std::string_view consumer_tag;
  bool no_local = false;
  bool no_ack = false;
  bool exclusive = false;
  bool no_wait = false;
  TableView arguments;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.queue, m.consumer_tag, m.no_local, m.no_ack, m.exclusive, m.no_wait,
          m.arguments);
  }
};

struct BasicConsumeOk : Method<60, 21> {
  std::string_view consumer_tag;
  void fields(this auto& m, auto visit) { visit(m.consumer_tag); }
};

struct BasicCancel : Method<60, 30> {
  std::string_view consumer_tag;
  bool no_wait = false;
  void fields(this auto& m, auto visit) { visit(m.consumer_tag, m.no_wait); }
};

struct BasicCancelOk : Method<60, 31> {
  std::string_view consumer_tag;
  void fields(this auto& m, auto visit) { visit(m.consumer_tag); }
};

struct BasicPublish : Method<60, 40> {
  std::uint16_t ticket = 0;
  std::string_view exchange;
  std::string_view routing_key;
  bool mandatory = false;
  bool immediate = false;
  void fields(this auto& m, auto visit) {
    visit(m.ticket, m.exchange, m.routing_key, m.mandatory, m.immediate);
  }
};

struct BasicReturn : Method<60, 50> {
  std::uint16_t reply_code = 0;
  std::string_view reply_text;
  std::string_view exchange;
  std::string_view routing_key;
  void fields(this auto& m, auto visit) {
    visit(m.reply_code, m.reply_text, m.exchange, m.routing_key);
  }
};

struct BasicDeliver : Method<60, 60> {
  std::string_view consumer_tag;
  std::uint64_t delivery_tag = 0;
  bool redelivered = false;
  std::string_view exchange;
  std::string_view routing_key;
  void fields(this auto& m, auto visit) {
    visit(m.consumer_tag, m.delivery_tag, m.redelivered, m.exchange, m.routing_key);
  }
};

struct BasicGet : Method<60, 70> {
  std::uint16_t ticket = 0;
  std::string_view queue;
  bool no_ack = false;
  void fields(this auto& m, auto visit) { visit(m.ticket, m.queue, m.no_ack); }
};

struct BasicGetOk : Method<60, 71> {
  std::uint64_t delivery_tag = 0;
  bool redelivered = false;
  std::string_view exchange;
  std::string_view routing_key;
  std::uint32_t message_count = 0;
  void fields(this auto& m, auto visit) {
    visit(m.delivery_tag, m.redelivered, m.exchange, m.routing_key, m.message_count);
  }
};

struct BasicGetEmpty : Method<60, 72> {
  std::string_view cluster_id;
  void fields(this auto& m, auto visit) { visit(m.cluster_id); }
};

struct BasicAck : Method<60, 80> {
  std::uint64_t delivery_tag = 0;
  bool multiple = false;
  void fields(this auto& m, auto visit) { visit(m.delivery_tag, m.multiple); }
};

struct BasicReject : Method<60, 90> {
  std::uint64_t delivery_tag = 0;
  bool requeue = false;
  void fields(this auto& m, auto visit) { visit(m.delivery_tag, m.requeue); }
};

struct BasicRecoverAsync : Method<60, 100> {
  bool requeue = false;
  void fields(this auto& m, auto visit) { visit(m.requeue); }
};

struct BasicRecover : Method<60, 110> {
  bool requeue = false;
  void fields(this auto& m, auto visit) { visit(m.requeue); }
};

struct BasicRecoverOk : EmptyMethod<60, 111> {};

struct BasicNack : Method<60, 120> {
  std::uint64_t delivery_tag = 0;
  bool multiple = false;
  bool requeue = false;
  void fields(this auto& m, auto visit) { visit(m.delivery_tag, m.multiple, m.requeue); }
};

struct ConfirmSelect : Method<85, 10> {
  bool no_wait = false;
  void fields(this auto& m, auto visit) { visit(m.no_wait); }
};

struct ConfirmSelectOk : EmptyMethod<85, 11> {};

struct TxSelect : EmptyMethod<90, 10> {};

struct TxSelectOk : EmptyMethod<90, 11> {};

struct TxCommit : EmptyMethod<90, 20> {};

struct TxCommitOk : EmptyMethod<90, 21> {};

struct TxRollback : EmptyMethod<90, 30> {};

struct TxRollbackOk : EmptyMethod<90, 31> {};

}  // namespace ackmq::protocol
