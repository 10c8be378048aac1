// A MessageDecoder as a source operator of Velox.
#include <rowkind/velox/message_decoder.h>
#include <velox/exec/Operator.h>

#include <utility>

namespace rowkind::velox {
namespace {

class MessageSource : public fv::exec::SourceOperator {
 public:
  MessageSource(
      fv::exec::DriverCtx* ctx,
      int32_t operatorId,
      const std::string& planNodeId,
      std::shared_ptr<MessageDecoder> decoder,
      PollMessages poll)
      : SourceOperator(
            ctx,
            withRowKind(decoder->type()),
            operatorId,
            planNodeId,
            "MessageSource"),
        decoder_(std::move(decoder)),
        poll_(std::move(poll)) {}

  fv::RowVectorPtr getOutput() override {
    if (finished_) {
      return nullptr;
    }
    finished_ = !poll_(*decoder_, &future_);
    const auto record = decoder_->flush(pool());
    // Velox's drivers refuse an empty batch.
    return record->size() == 0
        ? nullptr
        : record->toMergedRowVector(/*alwaysAppendRowKind=*/true);
  }

  fv::exec::BlockingReason isBlocked(fv::ContinueFuture* future) override {
    if (finished_ || !future_.valid()) {
      return fv::exec::BlockingReason::kNotBlocked;
    }
    *future = std::exchange(future_, fv::ContinueFuture::makeEmpty());
    return fv::exec::BlockingReason::kWaitForConnector;
  }

  bool isFinished() override {
    return finished_;
  }

 private:
  std::shared_ptr<MessageDecoder> decoder_;
  PollMessages poll_;
  fv::ContinueFuture future_{fv::ContinueFuture::makeEmpty()};
  bool finished_{false};
};

} // namespace

std::unique_ptr<fv::exec::Operator> makeMessageSource(
    fv::exec::DriverCtx* ctx,
    const std::string& planNodeId,
    std::shared_ptr<MessageDecoder> decoder,
    PollMessages poll,
    int32_t operatorId) {
  VELOX_USER_CHECK(
      ctx && decoder && poll,
      "A message source needs a DriverCtx, a decoder and a function to poll");
  return std::make_unique<MessageSource>(
      ctx, operatorId, planNodeId, std::move(decoder), std::move(poll));
}

} // namespace rowkind::velox
