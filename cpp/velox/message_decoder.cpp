#include <rowkind/velox/changelog_row_vector.h>
#include <rowkind/velox/message_decoder.h>
#include <velox/exec/Operator.h>

#include <utility>
#include <vector>

#include "errors.h"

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

/// A view of a schema in which every timestamp has a zone. It borrows all else.
class MessageDecoder::InstantSchema {
 public:
  explicit InstantSchema(const ArrowSchema& source)
      : format_(source.format), schema_(source) {
    if (format_.rfind("ts", 0) == 0) {
      format_ += "UTC";
    }
    for (int64_t i = 0; i < source.n_children; ++i) {
      children_.push_back(std::make_unique<InstantSchema>(*source.children[i]));
      pointers_.push_back(&children_.back()->schema_);
    }
    schema_.format = format_.c_str();
    schema_.children = pointers_.data();
  }

  const ArrowSchema* get() const {
    return &schema_;
  }

 private:
  std::string format_;
  ArrowSchema schema_;
  std::vector<std::unique_ptr<InstantSchema>> children_;
  std::vector<ArrowSchema*> pointers_;
};

MessageDecoder::MessageDecoder(
    const DecoderOptions& options,
    const fv::RowTypePtr& type,
    const TimestampPrecisions& precision)
    : MessageDecoder(options, ArrowExporter(type, precision)) {}

MessageDecoder::MessageDecoder(
    const DecoderOptions& options,
    const ArrowExporter& columns)
    : MessageDecoder(
          options,
          *columns.type(),
          InstantSchema(*columns.schema())) {}

MessageDecoder::MessageDecoder(
    const DecoderOptions& options,
    const fv::RowType& type,
    const InstantSchema& schema)
    : decoder_(withVeloxErrors([&] { return Decoder(options, schema.get()); })),
      importer_(schema.get(), type.children()) {}

void MessageDecoder::addSchema(int32_t id, std::string_view schemaJson) {
  withVeloxErrors([&] { decoder_.addSchema(id, schemaJson); });
}

void MessageDecoder::push(std::string_view message, std::string_view key) {
  push(message, key, {});
}

void MessageDecoder::push(
    std::string_view message,
    std::string_view key,
    SchemaIds ids) {
  try {
    decoder_.push(message, key, ids);
  } catch (const Error& error) {
    if (!rowkind::unknownSchemaId(error)) {
      throwAsVeloxError(error);
    }
    // The wrapped exception has the schema's id.
    throw fv::VeloxUserError(
        std::current_exception(), error.what(), /*isRetriable=*/true);
  }
}

size_t MessageDecoder::pendingRows() const {
  return withVeloxErrors([&] { return decoder_.pendingRows(); });
}

StreamRecordPtr MessageDecoder::flush(fv::memory::MemoryPool* pool) {
  return importer_.fromArrow(
      withVeloxErrors([&] { return decoder_.flush(); }), pool);
}

Counters MessageDecoder::counters() const {
  return withVeloxErrors([&] { return decoder_.counters(); });
}

std::optional<int32_t> unknownSchemaId(const fv::VeloxException& error) {
  if (!error.wrappedException()) {
    return std::nullopt;
  }
  try {
    std::rethrow_exception(error.wrappedException());
  } catch (const Error& cause) {
    return rowkind::unknownSchemaId(cause);
  } catch (...) {
    return std::nullopt;
  }
}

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
