// Aggregates a Pulsar topic of Debezium messages in Velox:
//   rowkind_pulsar_example URL TOPIC [--normalize] [--checkpoint FILE]
//
// A restart fails if the checkpoint's last message is no longer in the topic,
// because later ones may be gone too. So keep messages for longer than the
// longest outage, and than the topic may be quiet. A restart reads that
// message's ledger again, to see all chunks of a large message. If several
// producers write chunks at once, it can miss one that began in an earlier
// ledger.
//
// Pulsar's client and Velox must be built with the same version of protobuf.
#include <pulsar/Client.h>
#include <pulsar/FileLoggerFactory.h>

#include <sstream>
#include <stdexcept>

#include "pipeline.h"

namespace {

constexpr int kResumeTimeoutMillis = 30'000;

void check(pulsar::Result result, const std::string& action) {
  if (result != pulsar::ResultOk) {
    throw std::runtime_error(
        "Cannot " + action + ": " + pulsar::strResult(result));
  }
}

/// The client would otherwise log to standard output, among the rows.
pulsar::ClientConfiguration logToStandardError() {
  pulsar::ClientConfiguration config;
  config.setLogger(new pulsar::FileLoggerFactory(
      pulsar::Logger::LEVEL_ERROR, "/dev/stderr"));
  return config;
}

/// The id before the ledger in which a message starts. A reader drops a message
/// whose first chunk it has not seen, and the chunks of another producer's
/// message may lie on both sides of this one.
pulsar::MessageId beforeLedgerOf(const pulsar::MessageId& id) {
  // An id's getters give its last chunk. Only its text, which starts with
  // "(ledger,entry", gives the first.
  std::stringstream text;
  text << id;
  int64_t ledger = 0;
  text.ignore() >> ledger;
  return pulsar::MessageId(id.partition(), ledger, -1, -1);
}

/// Reads a topic that is not partitioned. Its position is the last message's
/// id, which belongs in our checkpoint, so it uses a reader and no
/// subscription.
class PulsarTopic : public example::Topic {
 public:
  PulsarTopic(
      const std::string& url,
      const std::string& name,
      const std::string& position)
      : client_(url, logToStandardError()),
        last_(
            position.empty() ? pulsar::MessageId::earliest()
                             : pulsar::MessageId::deserialize(position)) {
    std::vector<std::string> partitions;
    check(client_.getPartitionsForTopic(name, partitions), "open " + name);
    if (partitions.size() != 1) {
      throw std::runtime_error(
          name + " is partitioned; name one of its partitions, such as " +
          partitions.at(0));
    }
    // A reader starts after the id that it is given.
    const auto start = position.empty() ? last_ : beforeLedgerOf(last_);
    check(
        client_.createReader(partitions[0], start, {}, reader_),
        "read " + name);
    if (!position.empty()) {
      rereadLastMessage(name);
    }
  }

  ~PulsarTopic() override {
    client_.close();
  }

  bool read(int timeoutMillis, const Handler& handle) override {
    pulsar::Message message;
    const auto result = reader_.readNext(message, timeoutMillis);
    if (result == pulsar::ResultTimeout) {
      return false;
    }
    check(result, "read from Pulsar");
    handle(
        message.getPartitionKey(),
        {static_cast<const char*>(message.getData()), message.getLength()});
    last_ = message.getMessageId();
    return true;
  }

  std::string position() const override {
    std::string bytes;
    if (last_ != pulsar::MessageId::earliest()) {
      last_.serialize(bytes);
    }
    return bytes;
  }

 private:
  /// A reader whose start was trimmed goes on at the oldest message that is
  /// left, with no error. Only if the start is still there is nothing lost.
  void rereadLastMessage(const std::string& name) {
    pulsar::Message message;
    auto result = pulsar::ResultOk;
    do {
      result = reader_.readNext(message, kResumeTimeoutMillis);
    } while (result == pulsar::ResultOk && message.getMessageId() < last_);
    if (result != pulsar::ResultTimeout) {
      check(result, "read " + name);
    }
    if (result == pulsar::ResultTimeout || last_ < message.getMessageId()) {
      client_.close();
      throw std::runtime_error(
          "The checkpoint's last message was trimmed from " + name +
          ", and later ones may be lost. Keep the topic's messages longer, "
          "and start again from a new snapshot of the table.");
    }
  }

  pulsar::Client client_;
  pulsar::Reader reader_;
  pulsar::MessageId last_;
};

} // namespace

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const auto&... arguments) {
    return std::make_unique<PulsarTopic>(arguments...);
  });
}
