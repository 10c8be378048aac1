// The decoder on Velox's types, and as a source operator.
#include <rowkind/velox/message_decoder.h>
#include <velox/exec/Operator.h>

#include <folly/json.h>
#include <sstream>

#include "support.h"

namespace rowkind::velox::test {
namespace {

using namespace facebook::velox;

DecoderOptions debezium(std::map<std::string, std::string> options = {}) {
  DecoderOptions format;
  format.format = "debezium-json";
  format.options = std::move(options);
  return format;
}

RowTypePtr idAndName() {
  return ROW({"id", "name"}, {BIGINT(), VARCHAR()});
}

TEST(MessageDecoder, givesRecordsWithKinds) {
  MessageDecoder decoder(debezium(), idAndName());
  decoder.push(R"({"op":"c","after":{"id":1,"name":"a"}})");
  decoder.push(R"({"op":"d","before":{"id":1,"name":"a"}})");
  const auto record = decoder.flush(pool());

  EXPECT_EQ(lines(*record), (Lines{"+I 1 a", "-D 1 a"}));
  EXPECT_EQ(decoder.flush(pool())->size(), 0);
  EXPECT_EQ(decoder.counters().at("rows"), 2);
}

TEST(MessageDecoder, refusesWithVeloxErrorsAndGoesOn) {
  expectRefused(
      [] { MessageDecoder(debezium({{"colour", "red"}}), idAndName()); },
      {"no option 'colour'"});
  expectRefused(
      [] {
        MessageDecoder(debezium(), ROW({"m"}, {MAP(INTEGER(), INTEGER())}));
      },
      {"column 'm'"});
  MessageDecoder decoder(debezium({{"changelog-mode", "upsert"}}), idAndName());
  expectRefused(
      [&] { decoder.push(R"({"op":"c","after":{"id":"x"}})"); },
      {"after.id", "not an integer"});
  decoder.push(R"({"op":"d"})", R"({"id":7})");
  EXPECT_EQ(lines(*decoder.flush(pool())), Lines{"-D 7 null"});
}

TEST(MessageDecoder, saysWhichSchemasToFetch) {
  using namespace std::string_view_literals;
  const auto fetchSchema = [](int32_t id) {
    EXPECT_EQ(id, 258);
    return R"({"type": "record", "name": "r", "fields": [
        {"name": "name", "type": "string"}, {"name": "id", "type": "long"}]})";
  };
  DecoderOptions format;
  format.format = "avro-confluent";
  MessageDecoder decoder(format, idAndName());
  const auto push = [&](std::string_view key, std::string_view value) {
    while (true) {
      try {
        decoder.push(value, key);
        return;
      } catch (const VeloxUserError& error) {
        const auto id = unknownSchemaId(error);
        if (!id) {
          throw;
        }
        decoder.addSchema(*id, fetchSchema(*id));
      }
    }
  };
  // Schema 258, then the string "a" and the number 1.
  push({}, "\0\0\0\1\2\2a\2"sv);
  expectRefused(
      [&] { push({}, "\0\0\0\1\2\2a"sv); }, {"'id'", "malformed Avro"});
  EXPECT_EQ(decoder.pendingRows(), 1);
  EXPECT_EQ(lines(*decoder.flush(pool())), Lines{"+I 1 a"});
}

TEST(MessageDecoder, readsTimestampsAsInstantsInTheirPrecision) {
  TimestampPrecisions precision;
  precision.byColumn["millis"] = 3;
  const auto type =
      ROW({"micros", "millis", "zoned", "changed"},
          {TIMESTAMP(), TIMESTAMP(), ARRAY(TIMESTAMP()), TIMESTAMP()});
  MessageDecoder decoder(
      debezium(
          {{"metadata.changed", "source.timestamp"},
           {"timestamp-unit.micros", "us"},
           {"timestamp-unit.millis", "ms"}}),
      type,
      precision);
  decoder.push(
      R"({"op":"c","source":{"ts_ms":4000},"after":)"
      R"({"micros":1000001,"millis":2001,"zoned":["1970-01-01T01:00:03+01:00"]}})");
  const auto rows = decoder.flush(pool())->record();

  EXPECT_EQ(*rows->type(), *type);
  const auto first = [](const VectorPtr& column) {
    return column->as<SimpleVector<Timestamp>>()->valueAt(0);
  };
  EXPECT_EQ(first(rows->childAt(0)), Timestamp(1, 1'000));
  EXPECT_EQ(first(rows->childAt(1)), Timestamp(2, 1'000'000));
  EXPECT_EQ(
      first(rows->childAt(2)->as<ArrayVector>()->elements()), Timestamp(3, 0));
  EXPECT_EQ(first(rows->childAt(3)), Timestamp(4, 0));
}

TEST(MessageSource, feedsAChainAndPassesOnItsBlockedAndFinishedStates) {
  const StandaloneDriver driver;
  ContinuePromise arrival("message");
  int polls = 0;
  const auto poll = [&](MessageDecoder& decoder, ContinueFuture* future) {
    if (++polls == 1) {
      *future = arrival.getSemiFuture();
      return true;
    }
    decoder.push(R"({"op":"u","before":{"id":1},"after":{"id":2}})");
    return false;
  };
  StatefulSourceOperator source(makeMessageSource(
      driver.ctx(),
      "topic",
      std::make_shared<MessageDecoder>(debezium(), idAndName()),
      poll));
  auto& collector = source.then<Collector>();

  EXPECT_FALSE(source.advance());
  auto future = ContinueFuture::makeEmpty();
  ASSERT_EQ(source.isBlocked(&future), exec::BlockingReason::kWaitForConnector);
  EXPECT_FALSE(future.isReady());
  arrival.setValue();
  EXPECT_TRUE(future.isReady());

  source.run();
  EXPECT_EQ(collector.take(), (Lines{"-U 1 null", "+U 2 null", "end"}));
  EXPECT_EQ(collector.records.at(0)->nodeId(), "topic");
  EXPECT_EQ(polls, 2);
}

TEST(SharedMessageDecoder, givesFlinksRowsAsVeloxVectors) {
  SKIP_WITHOUT_SHARED();
  for (const std::string name :
       {"debezium_scalars",
        "debezium_scalars_schema",
        "debezium_numeric_decimals",
        "debezium_nested",
        "canal_partial_old",
        "maxwell_nested"}) {
    SCOPED_TRACE(name);
    const auto directory = "flink/cdc/" + name;
    const auto expected = readArrows(directory + "/expected.arrows");
    DecoderOptions format;
    format.format =
        folly::parseJson(readShared(directory + "/case.json"))["format"]
            .getString();
    MessageDecoder decoder(
        format,
        asRowType(expected->record()->type()),
        readPrecision(directory + "/expected.arrows"));
    std::istringstream messages(readShared(directory + "/input.jsonl"));
    for (std::string message; std::getline(messages, message);) {
      decoder.push(message);
    }
    const auto actual = decoder.flush(pool())->toMergedRowVector();
    const auto wanted = expected->toMergedRowVector();
    ASSERT_EQ(actual->size(), wanted->size());
    for (vector_size_t row = 0; row < actual->size(); ++row) {
      EXPECT_TRUE(actual->equalValueAt(wanted.get(), row, row))
          << actual->toString(row) << " is not " << wanted->toString(row);
    }
  }
}

} // namespace
} // namespace rowkind::velox::test
