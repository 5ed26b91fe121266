#include "connection/channel.h"

namespace ackmq::connection {
namespace {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method
using dispatch::Outcome;

/// A request costs about this many enqueues.
constexpr std::size_t kRequestWork = 16;

Outcome refusal(bool requeue) { return requeue ? Outcome::kRequeue : Outcome::kReject; }

}  // namespace

bool Channel::on_content(const Frame& frame) {
  if (!intake_.add(frame, subscriber_.reply_queue())) return true;
  if (!publisher_.publish(intake_.arrival())) return false;
  intake_.reset();
  return true;
}

bool Channel::on_method(MethodId method, Bytes arguments) {
  switch (method) {
    case BasicPublish::kId:
      intake_.begin(decode<BasicPublish>(arguments));
      return true;
    case BasicAck::kId: {
      const auto ack = decode<BasicAck>(arguments);
      settle(ack.delivery_tag, ack.multiple, Outcome::kAck);
      return true;
    }
    case BasicNack::kId: {
      const auto nack = decode<BasicNack>(arguments);
      settle(nack.delivery_tag, nack.multiple, refusal(nack.requeue));
      return true;
    }
    case BasicReject::kId: {
      const auto reject = decode<BasicReject>(arguments);
      settle(reject.delivery_tag, false, refusal(reject.requeue));
      return true;
    }
    default:
      // A request sees the deliveries and confirms that everything before it has caused.
      link_->engine().run_tasks();
      link_->work += kRequestWork;
      return on_request(method, arguments);
  }
}

bool Channel::on_request(MethodId method, Bytes arguments) {
  switch (method) {
    case BasicGet::kId: {
      auto get = decode<BasicGet>(arguments);
      get.queue = topology_.resolve(get.queue);
      return subscriber_.get(get);
    }
    case BasicConsume::kId: {
      auto consume = decode<BasicConsume>(arguments);
      consume.queue = topology_.resolve(consume.queue);
      subscriber_.consume(consume);
      break;
    }
    case BasicCancel::kId:
      subscriber_.cancel(decode<BasicCancel>(arguments));
      break;
    case BasicCancelOk::kId:  // Some clients answer our cancel, though it asks for no answer.
      break;
    case BasicQos::kId:
      subscriber_.qos(decode<BasicQos>(arguments));
      break;
    case BasicRecover::kId:
      subscriber_.recover(decode<BasicRecover>(arguments).requeue);
      link_->send(number_, BasicRecoverOk{});
      break;
    case BasicRecoverAsync::kId:
      subscriber_.recover(decode<BasicRecoverAsync>(arguments).requeue);
      break;
    case ConfirmSelect::kId:
      publisher_.select_confirms();
      if (!decode<ConfirmSelect>(arguments).no_wait) link_->send(number_, ConfirmSelectOk{});
      break;
    case TxSelect::kId:
      publisher_.select_transactions();
      link_->send(number_, TxSelectOk{});
      break;
    case TxCommit::kId:
      check_transactional();
      if (!publisher_.commit()) return false;
      subscriber_.session().commit();
      link_->reply_after_own_changes();
      link_->send(number_, TxCommitOk{});
      break;
    case TxRollback::kId:
      check_transactional();
      publisher_.rollback();
      subscriber_.session().rollback();
      link_->send(number_, TxRollbackOk{});
      break;
    case ChannelFlow::kId:
      if (!decode<ChannelFlow>(arguments).active) {
        throw Error{ReplyCode::kNotImplemented, "active=false"};
      }
      link_->send(number_, ChannelFlowOk{.active = true});
      break;
    case AccessRequest::kId:
      link_->send(number_, AccessRequestOk{.ticket = 1});
      break;
    case ChannelOpen::kId:
      throw Error{ReplyCode::kChannelError, "second 'channel.open' seen"};
    default:
      if (!topology_.handle(method, arguments)) {
        throw Error{ReplyCode::kCommandInvalid, "unimplemented method"};
      }
  }
  return true;
}

void Channel::settle(std::uint64_t tag, bool multiple, Outcome outcome) {
  dispatch::Session& session = subscriber_.session();
  const dispatch::DeliveryTag delivery{tag};
  if (!(publisher_.transactional() ? session.stage(delivery, multiple, outcome)
                                   : session.settle(delivery, multiple, outcome))) {
    throw UnknownDeliveryTag{delivery};
  }
}

void Channel::check_transactional() const {
  if (publisher_.transactional()) return;
  throw Error{ReplyCode::kPreconditionFailed, "channel is not transactional"};
}

}  // namespace ackmq::connection
