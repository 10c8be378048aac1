/// The part of the Kafka and Pulsar examples that knows no broker: Debezium's
/// messages go through the decoder into an aggregate, whose changes are
/// printed.
///
/// A checkpoint is taken within five seconds of a message, and on SIGINT or
/// SIGTERM.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace example {

/// Reads one topic, in order within each partition.
class Topic {
 public:
  using Handler =
      std::function<void(std::string_view key, std::string_view value)>;

  virtual ~Topic() = default;

  /// Hands over the next message, or returns false if none comes in time.
  virtual bool read(int timeoutMillis, const Handler& handle) = 0;

  /// Says which messages have been read. It may be empty if none has.
  virtual std::string position() const = 0;
};

/// Opens a topic after `position`, or at its start if that is empty.
using OpenTopic = std::function<std::unique_ptr<Topic>(
    const std::string& address,
    const std::string& name,
    const std::string& position)>;

/// Runs until SIGINT or SIGTERM, and returns the exit code. The command line is
/// `ADDRESS TOPIC [--normalize] [--checkpoint FILE]`.
int run(int argc, char** argv, const OpenTopic& open);

} // namespace example
