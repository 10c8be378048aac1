// Aggregates a Kafka topic of Debezium messages in Velox:
//   rowkind_kafka_example BROKERS TOPIC [--normalize] [--checkpoint FILE]
//
// It starts at the oldest messages, and from then on fails if retention removes
// one that it has not read. It looks for new partitions every five seconds, and
// reads them from their start. Adding a partition moves keys, and Kafka keeps
// no order between partitions, so first pause the producer and let this catch
// up.
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <sstream>
#include <stdexcept>

#include "pipeline.h"

namespace {

constexpr int kOpenTimeoutMillis = 60'000;
constexpr int kDiscoveryTimeoutMillis = 1'000;
constexpr std::chrono::seconds kDiscoveryInterval{5};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void check(rd_kafka_resp_err_t error, const std::string& action) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw std::runtime_error(
        "Cannot " + action + ": " + rd_kafka_err2str(error));
  }
}

Owned<rd_kafka_topic_partition_list_t> makePartitionList() {
  return {
      rd_kafka_topic_partition_list_new(0),
      rd_kafka_topic_partition_list_destroy};
}

Owned<rd_kafka_t> makeConsumer(const std::string& brokers) {
  // The offsets belong in our checkpoint, beside the state, and not in Kafka.
  const std::map<std::string, std::string> settings{
      {"bootstrap.servers", brokers},
      {"group.id", "rowkind-example"},
      {"enable.auto.commit", "false"},
      {"auto.offset.reset", "error"}};
  std::array<char, 512> error{};
  auto* config = rd_kafka_conf_new();
  bool valid = true;
  for (const auto& [name, value] : settings) {
    valid = valid &&
        rd_kafka_conf_set(
            config, name.c_str(), value.c_str(), error.data(), error.size()) ==
            RD_KAFKA_CONF_OK;
  }
  auto* consumer = valid
      ? rd_kafka_new(RD_KAFKA_CONSUMER, config, error.data(), error.size())
      : nullptr;
  if (consumer == nullptr) {
    rd_kafka_conf_destroy(config);
    throw std::runtime_error(error.data());
  }
  rd_kafka_poll_set_consumer(consumer);
  return {consumer, rd_kafka_destroy};
}

/// Reads all partitions, also those that are added later. Its position is a
/// line for each: number and next offset.
class KafkaTopic : public example::Topic {
 public:
  KafkaTopic(
      const std::string& brokers,
      const std::string& name,
      const std::string& position)
      : consumer_(makeConsumer(brokers)),
        topic_(
            rd_kafka_topic_new(consumer_.get(), name.c_str(), nullptr),
            rd_kafka_topic_destroy) {
    check(
        topic_ ? RD_KAFKA_RESP_ERR_NO_ERROR : rd_kafka_last_error(),
        "open " + name);
    std::istringstream lines(position);
    for (int32_t partition = 0; lines >> partition;) {
      lines >> startOffsets_[partition];
    }
    check(
        discoverPartitions(kOpenTimeoutMillis, /*isNewJob=*/position.empty()),
        "open " + name);
  }

  bool read(int timeoutMillis, const Handler& handle) override {
    if (std::chrono::steady_clock::now() >= nextDiscovery_) {
      // If no broker answers now, the next attempt finds the same partitions.
      discoverPartitions(kDiscoveryTimeoutMillis, /*isNewJob=*/false);
    }
    const Owned<rd_kafka_message_t> message(
        rd_kafka_consumer_poll(consumer_.get(), timeoutMillis),
        rd_kafka_message_destroy);
    if (!message) {
      return false;
    }
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      throw std::runtime_error(
          "Messages that were not read are gone from partition " +
          std::to_string(message->partition) +
          ". Keep the topic's messages longer, and start again from a new "
          "snapshot of the table. Kafka says: " +
          rd_kafka_message_errstr(message.get()));
    }
    check(message->err, "read from Kafka");
    handle(
        {static_cast<const char*>(message->key), message->key_len},
        {static_cast<const char*>(message->payload), message->len});
    return true;
  }

  std::string position() const override {
    // The client's position, unlike the last message's offset, passes the
    // markers of transactions. It is negative where nothing has been read.
    const auto positions = makePartitionList();
    for (const auto& [partition, start] : startOffsets_) {
      rd_kafka_topic_partition_list_add(
          positions.get(), topicName(), partition);
    }
    check(rd_kafka_position(consumer_.get(), positions.get()), "get offsets");
    std::ostringstream lines;
    const auto* next = positions->elems;
    for (const auto& [partition, start] : startOffsets_) {
      lines << partition << ' ' << std::max(start, (next++)->offset) << '\n';
    }
    return lines.str();
  }

 private:
  const char* topicName() const {
    return rd_kafka_topic_name(topic_.get());
  }

  int64_t oldestOffset(int32_t partition) const {
    int64_t oldest = 0;
    int64_t end = 0;
    check(
        rd_kafka_query_watermark_offsets(
            consumer_.get(),
            topicName(),
            partition,
            &oldest,
            &end,
            kOpenTimeoutMillis),
        "get offsets");
    return oldest;
  }

  /// Starts to read the partitions that are new, or returns why it cannot tell.
  /// A new job takes what the topic still has. A partition that comes later is
  /// read from offset 0, so that the loss of any of its messages is an error.
  rd_kafka_resp_err_t discoverPartitions(int timeoutMillis, bool isNewJob) {
    nextDiscovery_ = std::chrono::steady_clock::now() + kDiscoveryInterval;
    const rd_kafka_metadata_t* answer = nullptr;
    const auto error = rd_kafka_metadata(
        consumer_.get(), 0, topic_.get(), &answer, timeoutMillis);
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return error;
    }
    const Owned<const rd_kafka_metadata_t> metadata(
        answer, rd_kafka_metadata_destroy);
    const auto& topic = metadata->topics[0];
    const auto added = makePartitionList();
    for (; numAssigned_ < topic.partition_cnt; ++numAssigned_) {
      if (isNewJob) {
        startOffsets_[numAssigned_] = oldestOffset(numAssigned_);
      }
      rd_kafka_topic_partition_list_add(added.get(), topicName(), numAssigned_)
          ->offset = startOffsets_[numAssigned_];
    }
    if (added->cnt > 0) {
      const Owned<rd_kafka_error_t> failure(
          rd_kafka_incremental_assign(consumer_.get(), added.get()),
          rd_kafka_error_destroy);
      check(rd_kafka_error_code(failure.get()), "read from Kafka");
    }
    return topic.err;
  }

  Owned<rd_kafka_t> consumer_;
  Owned<rd_kafka_topic_t> topic_;
  int32_t numAssigned_{0};
  std::chrono::steady_clock::time_point nextDiscovery_;
  /// Where this run began to read each partition.
  std::map<int32_t, int64_t> startOffsets_;
};

} // namespace

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const auto&... arguments) {
    return std::make_unique<KafkaTopic>(arguments...);
  });
}
