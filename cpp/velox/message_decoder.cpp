#include <rowkind/velox/message_decoder.h>

#include <utility>
#include <vector>

#include "errors.h"

namespace rowkind::velox {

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

} // namespace rowkind::velox
