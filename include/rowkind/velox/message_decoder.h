/// A broker's messages in, Velox records out.
#pragma once

#include <rowkind/decoder.h>
#include <rowkind/velox/arrow_bridge.h>
#include <velox/common/base/VeloxException.h>
#include <velox/common/future/VeloxPromise.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace facebook::velox::exec {
struct DriverCtx;
class Operator;
} // namespace facebook::velox::exec

namespace rowkind::velox {

/// Gathers the rows of messages until it is flushed. It belongs to one thread
/// at a time.
class MessageDecoder {
 public:
  /// `type` may end with `$row_kind`. A TIMESTAMP is an instant, so it is read
  /// as a column with a zone, in the unit that `precision` gives it.
  MessageDecoder(
      const DecoderOptions& options,
      const fv::RowTypePtr& type,
      const TimestampPrecisions& precision = {});

  /// The data columns.
  const fv::RowTypePtr& type() const {
    return importer_.type();
  }

  /// Adds an Avro writer's schema, as its JSON text, under the id that messages
  /// and keys carry. A schema may name the types of those added before it, and
  /// of several with one name it gets the last. Adding the same schema again
  /// only makes it the last.
  void addSchema(int32_t id, std::string_view schemaJson);

  /// A bad message throws VeloxUserError, adds no row, and the decoder goes on.
  void push(std::string_view message, std::string_view key = {});

  /// The same for a message whose headers hold the ids of its schemas.
  void push(std::string_view message, std::string_view key, SchemaIds ids);

  /// How many rows the next flush would give.
  size_t pendingRows() const;

  /// The rows since the last flush; an empty record if there are none.
  StreamRecordPtr flush(fv::memory::MemoryPool* pool);

  /// Totals since the decoder was made, such as "skipped_messages".
  Counters counters() const;

 private:
  class InstantSchema;

  MessageDecoder(const DecoderOptions& options, const ArrowExporter& columns);

  MessageDecoder(
      const DecoderOptions& options,
      const fv::RowType& type,
      const InstantSchema& schema);

  Decoder decoder_;
  ArrowImporter importer_;
};

/// The id of the Avro schema that a push lacked, if that is why it threw
/// `error`. Add that schema, and push the message again.
std::optional<int32_t> unknownSchemaId(const fv::VeloxException& error);

/// Pushes the next batch of messages, which may be none, and returns whether
/// more may follow. Instead of waiting for messages, it may set `future`: the
/// source is then blocked until that is ready. In a serial task with several
/// pipelines it must, or the others get no turn while this one is idle.
using PollMessages =
    std::function<bool(MessageDecoder& decoder, fv::ContinueFuture* future)>;

/// A Velox source operator whose batches, in the merged form, are what each
/// call of `poll` has pushed. No row is held back, so between two batches the
/// reader's position and the state downstream agree, and can be saved together.
std::unique_ptr<fv::exec::Operator> makeMessageSource(
    fv::exec::DriverCtx* ctx,
    const std::string& planNodeId,
    std::shared_ptr<MessageDecoder> decoder,
    PollMessages poll,
    int32_t operatorId = 0);

} // namespace rowkind::velox
