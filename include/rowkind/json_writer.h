/// Writes the JSON of specs. Not for callers.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "rowkind/error.h"
#include "rowkind/options.h"

namespace rowkind::detail {

/// A JSON object, written field by field.
class JsonWriter {
 public:
  template <typename T>
  JsonWriter& add(std::string_view name, const T& value) {
    return addJson(json(name), json(value));
  }

  /// Leaves out a value that is not set.
  template <typename T>
  JsonWriter& add(std::string_view name, const std::optional<T>& value) {
    return value ? add(name, *value) : *this;
  }

  /// Leaves out an empty map.
  template <typename Key, typename T>
  JsonWriter& add(std::string_view name, const std::map<Key, T>& entries) {
    return entries.empty() ? *this : add(name, JsonWriter().addAll(entries));
  }

  /// Leaves out an empty list, or a flag that is off.
  template <typename T>
  JsonWriter& addIfSet(std::string_view name, const T& value) {
    return value == T{} ? *this : add(name, value);
  }

  template <typename Key, typename T>
  JsonWriter& addAll(const std::map<Key, T>& entries) {
    for (const auto& [key, value] : entries) {
      addJson(json(key), json(value));
    }
    return *this;
  }

  std::string text() const {
    return '{' + fields_ + '}';
  }

  /// The spec's word for an enum's value. `names` are in the enum's order.
  template <typename Enum>
  static std::string_view nameOf(
      Enum value,
      const char* meaning,
      std::initializer_list<std::string_view> names) {
    const auto index = static_cast<size_t>(value);
    if (index >= names.size()) {
      throw Error(
          Status::kInvalidArgument,
          std::to_string(static_cast<int>(value)) + " is not " + meaning);
    }
    return names.begin()[index];
  }

 private:
  JsonWriter& addJson(const std::string& name, const std::string& value) {
    fields_.append(fields_.empty() ? "" : ",").append(name + ':' + value);
    return *this;
  }

  static std::string json(std::string_view text) {
    constexpr std::string_view kHex = "0123456789abcdef";
    std::string out = "\"";
    for (const char c : text) {
      const auto byte = static_cast<unsigned char>(c);
      if (byte < ' ') {
        out.append("\\u00").append({kHex[byte / 16], kHex[byte % 16]});
      } else if (c == '"' || c == '\\') {
        out.append({'\\', c});
      } else {
        out += c;
      }
    }
    return out + '"';
  }

  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  static std::string json(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else {
      return std::to_string(value);
    }
  }

  static std::string json(AggregateFunction function) {
    return json(nameOf(
        function,
        "an AggregateFunction",
        {"COUNT",
         "SUM",
         "$SUM0",
         "AVG",
         "MIN",
         "MAX",
         "FIRST_VALUE",
         "LAST_VALUE",
         "LISTAGG",
         "SINGLE_VALUE",
         "COLLECT",
         "ARRAY_AGG",
         "JSON_ARRAYAGG",
         "JSON_OBJECTAGG",
         "LAG",
         "ROW_NUMBER",
         "RANK",
         "DENSE_RANK",
         "WELFORD_M2"}));
  }

  static std::string json(AggregatePhase phase) {
    return json(nameOf(phase, "an AggregatePhase", {"local", "global"}));
  }

  static std::string json(Keep keep) {
    return json(nameOf(keep, "a Keep", {"first", "last"}));
  }

  static std::string json(InputChangelog changelog) {
    return json(nameOf(
        changelog, "an InputChangelog", {"append", "retract", "upsert"}));
  }

  static std::string json(JoinType type) {
    return json(nameOf(
        type,
        "a JoinType",
        {"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"}));
  }

  static std::string json(ChangeCodes codes) {
    return json(nameOf(
        codes,
        "one of the ChangeCodes",
        {"flink",
         "flink_names",
         "debezium",
         "delta",
         "iceberg",
         "paimon",
         "risingwave",
         "risingwave_names",
         "weight"}));
  }

  static std::string json(RowKind kind) {
    return json(nameOf(
        kind,
        "a RowKind",
        {"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"}));
  }

  static std::string json(std::monostate) {
    return "null";
  }

  static std::string json(const std::optional<RowKind>& kind) {
    return kind ? json(*kind) : json(std::monostate());
  }

  static std::string json(const JsonWriter& object) {
    return object.text();
  }

  /// A part of a spec that is an object of its own.
  template <typename T, typename = decltype(&T::write)>
  static std::string json(const T& part) {
    JsonWriter object;
    part.write(object);
    return object.text();
  }

  template <typename... Types>
  static std::string json(const std::variant<Types...>& choice) {
    return std::visit([](const auto& value) { return json(value); }, choice);
  }

  template <typename T>
  static std::string json(const std::vector<T>& items) {
    std::string out;
    for (const T& item : items) {
      out.append(out.empty() ? "" : ",").append(json(item));
    }
    return '[' + out + ']';
  }

  std::string fields_;
};

} // namespace rowkind::detail
