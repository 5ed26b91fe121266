#include "protocol/frame.h"

#include <catch2/catch.hpp>
#include <set>
#include <string>
#include <vector>

#include "protocol/properties.h"
#include "verdict.h"

namespace ackmq::protocol {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kFrameMax = 4096;

std::string framed(FrameType type, ChannelNumber channel, Bytes payload) {
  return write_to_string([&](auto& sink) {
    write_frame(sink, type, channel, [&](auto& into) { into.bytes(payload); });
  });
}

std::string peeked(Bytes input) {
  return verdict([&] { return peek_frame(input, kFrameMax); });
}

TEST_CASE("a frame is its type, channel, size, payload and end marker") {
  CHECK(framed(FrameType::kBody, 0x0102, "hi") == "\x03\x01\x02\0\0\0\x02hi\xce"sv);
  CHECK(framed(FrameType::kHeartbeat, 0, "") == "\x08\0\0\0\0\0\0\xce"sv);
}

TEST_CASE("a stream that is cut anywhere yields exactly the frames that are whole") {
  const std::vector frames{framed(FrameType::kMethod, 1, "method"),
                           framed(FrameType::kHeartbeat, 0, ""),
                           framed(FrameType::kBody, 65535, std::string(300, '\xce'))};
  const std::string stream = frames[0] + frames[1] + frames[2];
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    CAPTURE(cut);
    Bytes input = Bytes{stream}.substr(0, cut);
    for (const std::string& expected : frames) {
      const std::optional<Frame> frame = peek_frame(input, kFrameMax);
      REQUIRE(frame.has_value() == (input.size() >= expected.size()));
      if (!frame) break;
      CHECK(framed(frame->type, frame->channel, frame->payload) == expected);
      input.remove_prefix(frame->wire_bytes());
    }
  }
}

TEST_CASE("a payload may be as large as frame_max, for clients that forget the overhead") {
  const std::string input = framed(FrameType::kBody, 1, std::string(kFrameMax, 'x'));
  CHECK(peek_frame(input, kFrameMax).value().payload.size() == kFrameMax);
}

TEST_CASE("a larger frame is refused from its header alone") {
  CHECK(peeked("\x03\0\x01\0\0\x10\x01"sv) == "FRAME_ERROR");
  CHECK(peeked("\x03\0\x01\xff\xff\xff\xff"sv) == "FRAME_ERROR");
}

TEST_CASE("a frame with a wrong end marker is refused") {
  CHECK(peeked("\x03\0\x01\0\0\0\x02hi\xcd"sv) == "FRAME_ERROR");
}

TEST_CASE("a content header carries a 64-bit body size, and the properties as they came") {
  const std::string wire = write_to_string([](auto& sink) {
    write_header_frame(sink, 1, {.body_bytes = 0x1'0000'0002, .properties = "\x10\0\x02"sv});
  });
  const Bytes payload = peek_frame(wire, kFrameMax).value().payload;
  CHECK(payload == "\0\x3c\0\0\0\0\0\x01\0\0\0\x02\x10\0\x02"sv);
  const ContentHeader header = ContentHeader::read(payload);
  CHECK(header.class_id == kBasicClass);
  CHECK(header.body_bytes == 0x1'0000'0002);
  CHECK(header.properties == "\x10\0\x02"sv);
  for (std::size_t size = 0; size < 12; ++size) {
    CHECK(verdict([&] { return ContentHeader::read(payload.substr(0, size)); }) == "FRAME_ERROR");
  }
}

TEST_CASE("a method frame is laid out as in the specification") {
  const BasicDeliver deliver{.consumer_tag = "tag",
                             .delivery_tag = 258,
                             .redelivered = true,
                             .exchange = "",
                             .routing_key = "key"};
  CHECK(write_to_string([&](auto& sink) { write_method_frame(sink, 5, deliver); }) ==
        "\x01\0\x05\0\0\0\x16"
        "\0\x3c\0\x3c\x03tag\0\0\0\0\0\0\x01\x02\x01\0\x03key\xce"sv);
}

TEST_CASE("adjacent flags share one octet, from the lowest bit up") {
  for (char bits = 0; bits < 32; ++bits) {
    const std::string wire = std::string{"\0\0\x01q"sv} + bits + std::string(4, '\0');
    const auto declare = decode<QueueDeclare>(wire);
    CHECK(declare.passive + 2 * declare.durable + 4 * declare.exclusive + 8 * declare.auto_delete +
              16 * declare.no_wait ==
          bits);
    CHECK(encode(declare) == wire);
  }
}

TEST_CASE("the unused bits of a flags octet are ignored") {
  CHECK_FALSE(decode<BasicRecover>("\xfe").requeue);
}

struct SplitFlags {
  bool first = false;
  std::uint8_t between = 0;
  bool second = false;
  void fields(this auto& m, auto visit) { visit(m.first, m.between, m.second); }
};

TEST_CASE("a flag that follows another kind of field starts a new octet") {
  CHECK(encode(SplitFlags{true, 7, true}) == "\x01\x07\x01");
  CHECK(decode<SplitFlags>("\0\x07\x01"sv).second);
}

TEST_CASE("a short string holds 255 octets") {
  const std::string tag(255, 't');
  const std::string wire = encode(BasicConsumeOk{.consumer_tag = tag});
  CHECK(decode<BasicConsumeOk>(wire).consumer_tag == tag);
}

/// Gives each field a value that its neighbours do not have.
class Filler {
 public:
  void operator()(auto&... fields) { ((++count_, fill(fields)), ...); }

 private:
  void fill(bool& value) const { value = count_ % 2 == 1; }
  template <std::integral Integer>
  void fill(Integer& value) const {
    value = static_cast<Integer>(0x8182'8384'8586'8780 + count_);
  }
  void fill(std::string_view& value) const { value = "abcdefghijklmnop"sv.substr(0, count_); }
  void fill(LongString& value) const { fill(value.bytes); }
  static void fill(TableView& value) { value = TableView{"\x01kt\x01"}; }
  template <typename Field>
  void fill(std::optional<Field>& value) const {
    fill(value.emplace());
  }

  std::size_t count_ = 0;
};

struct Sample {
  MethodId id;
  std::string wire;
  std::string (*recode)(Bytes);
};

template <typename Method>
Sample sample_of() {
  Method method;
  method.fields(Filler{});
  return {Method::kId, encode(method), [](Bytes wire) { return encode(decode<Method>(wire)); }};
}

template <typename... Methods>
std::vector<Sample> samples_of() {
  return {sample_of<Methods>()...};
}

std::vector<Sample> every_method() {
  return samples_of<
      ConnectionStart, ConnectionStartOk, ConnectionTune, ConnectionTuneOk, ConnectionOpen,
      ConnectionOpenOk, ConnectionClose, ConnectionCloseOk, ConnectionBlocked, ConnectionUnblocked,
      ConnectionUpdateSecret, ConnectionUpdateSecretOk, ChannelOpen, ChannelOpenOk, ChannelFlow,
      ChannelFlowOk, ChannelClose, ChannelCloseOk, AccessRequest, AccessRequestOk, ExchangeDeclare,
      ExchangeDeclareOk, ExchangeDelete, ExchangeDeleteOk, ExchangeBind, ExchangeBindOk,
      ExchangeUnbind, ExchangeUnbindOk, QueueDeclare, QueueDeclareOk, QueueBind, QueueBindOk,
      QueuePurge, QueuePurgeOk, QueueDelete, QueueDeleteOk, QueueUnbind, QueueUnbindOk, BasicQos,
      BasicQosOk, BasicConsume, BasicConsumeOk, BasicCancel, BasicCancelOk, BasicPublish,
      BasicReturn, BasicDeliver, BasicGet, BasicGetOk, BasicGetEmpty, BasicAck, BasicReject,
      BasicRecoverAsync, BasicRecover, BasicRecoverOk, BasicNack, ConfirmSelect, ConfirmSelectOk,
      TxSelect, TxSelectOk, TxCommit, TxCommitOk, TxRollback, TxRollbackOk>();
}

TEST_CASE("no two methods have the same id") {
  std::set<MethodId> ids;
  for (const Sample& method : every_method()) CHECK(ids.insert(method.id).second);
}

TEST_CASE("every method survives a round trip") {
  for (const Sample& method : every_method()) {
    INFO(text("method {:08x}", method.id));
    CHECK(method.recode(method.wire) == method.wire);
  }
}

TEST_CASE("every method is refused when it is cut at any byte, or has one too many") {
  for (const Sample& method : every_method()) {
    INFO(text("method {:08x}", method.id));
    for (std::size_t size = 0; size < method.wire.size(); ++size) {
      CHECK(verdict([&] { return method.recode(method.wire.substr(0, size)); }) == "FRAME_ERROR");
    }
    CHECK(verdict([&] { return method.recode(method.wire + '\0'); }) == "FRAME_ERROR");
  }
}

TEST_CASE("a malformed table makes its method or its properties malformed") {
  CHECK(verdict([] { return decode<QueueDeclare>("\0\0\0\0\0\0\0\x03\x01k?"sv); }) ==
        "SYNTAX_ERROR");
  CHECK(verdict([] { return Properties::decode("\x20\0\0\0\0\x03\x01k?"sv); }) == "SYNTAX_ERROR");
}

TEST_CASE("properties are laid out as in the specification") {
  const Bytes wire =
      "\xff\xfc\x01g\x01h\0\0\0\x03\x01kV\x02\x09\x01i\x01j\x01k\x01l"
      "\0\0\0\0\0\0\x01\0\x01m\x01n\x01o\x01p"sv;
  const Properties all{"g", "h", TableView{"\x01kV"}, 2, 9, "i", "j", "k", "l", 256, "m", "n",
                       "o", "p"};
  CHECK(all.encode() == wire);
  CHECK(Properties{}.encode() == "\0\0"sv);
  CHECK(Properties::decode("\x00\x10\x03ivy"sv).user_id == "ivy");
}

TEST_CASE("every combination of properties survives a round trip") {
  for (unsigned flags = 0; flags <= 0xFFFC; flags += 4) {
    Properties properties;
    properties.fields(Filler{});
    unsigned flag = 0x1'0000;
    properties.fields(
        [&](auto&... each) { (((flags & (flag >>= 1U)) == 0 ? each.reset() : void()), ...); });
    const std::string wire = properties.encode();
    REQUIRE(load_big_endian<std::uint16_t>(wire.data()) == flags);
    REQUIRE(Properties::decode(wire).encode() == wire);
  }
}

TEST_CASE("properties are refused when they are cut at any byte, or have one too many") {
  Properties properties;
  properties.fields(Filler{});
  const std::string wire = properties.encode();
  for (std::size_t size = 0; size < wire.size(); ++size) {
    CHECK(verdict([&] { return Properties::decode(wire.substr(0, size)); }) == "FRAME_ERROR");
  }
  CHECK(verdict([&] { return Properties::decode(wire + '\0'); }) == "FRAME_ERROR");
}

TEST_CASE("a property flag that means nothing is refused") {
  const Bytes wire = GENERATE("\0\x01"sv, "\0\x02"sv);
  CHECK(verdict([&] { return Properties::decode(wire); }) == "SYNTAX_ERROR");
}

TEST_CASE("only delivery mode 2 is persistent") {
  CHECK(Properties{.delivery_mode = 2}.persistent());
  CHECK_FALSE(Properties{.delivery_mode = 1}.persistent());
  CHECK_FALSE(Properties{.delivery_mode = 3}.persistent());
  CHECK_FALSE(Properties{}.persistent());
}

TEST_CASE("a reply text starts with the name of its code") {
  const Error error{ReplyCode::kPreconditionFailed, "unknown delivery tag {}", 7};
  CHECK(error.reply_text() == "PRECONDITION_FAILED - unknown delivery tag 7");
}

TEST_CASE("a long reply text is cut between characters to fit a short string, and ends in dots") {
  const std::string character = GENERATE("x", "é", "€", "😀");
  std::string name(GENERATE(0UZ, 1UZ, 2UZ, 3UZ), '-');
  std::string cut;
  while (name.size() < 300) {
    name += character;
    const std::string whole = "NOT_FOUND - " + name;
    if (whole.size() + 3 <= kShortStringMax) cut = whole + "...";
    const Error error{ReplyCode::kNotFound, "{}", name};
    REQUIRE(error.reply_text() == (whole.size() <= kShortStringMax ? whole : cut));
  }
}

TEST_CASE("the 400 codes close a channel, and the others the connection") {
  using enum ReplyCode;
  for (const auto code : {kAccessRefused, kNotFound, kResourceLocked, kPreconditionFailed}) {
    CHECK_FALSE(Error{code, "why"}.closes_connection());
  }
  for (const auto code :
       {kConnectionForced, kFrameError, kSyntaxError, kCommandInvalid, kChannelError,
        kUnexpectedFrame, kResourceError, kNotAllowed, kNotImplemented}) {
    CHECK(Error{code, "why"}.closes_connection());
  }
}

}  // namespace
}  // namespace ackmq::protocol
