#include "random_vectors.h"

#include <velox/functions/prestosql/types/JsonType.h>
#include <velox/functions/prestosql/types/TimestampWithTimeZoneType.h>
#include <velox/functions/prestosql/types/UuidType.h>

namespace rowkind::velox::test {

std::vector<fv::TypePtr> allTypes() {
  std::vector<fv::TypePtr> types{
      fv::BOOLEAN(),
      fv::TINYINT(),
      fv::SMALLINT(),
      fv::INTEGER(),
      fv::BIGINT(),
      fv::HUGEINT(),
      fv::REAL(),
      fv::DOUBLE(),
      fv::VARCHAR(),
      fv::VARBINARY(),
      fv::DATE(),
      fv::TIMESTAMP(),
      fv::DECIMAL(10, 2),
      fv::DECIMAL(38, 10),
      fv::INTERVAL_DAY_TIME(),
      fv::INTERVAL_YEAR_MONTH(),
      fv::UNKNOWN(),
      fv::JSON(),
      fv::UUID(),
      fv::TIMESTAMP_WITH_TIME_ZONE()};
  for (auto scalar : std::vector(types)) {
    types.push_back(fv::ARRAY(std::move(scalar)));
  }
  const auto pair =
      fv::ROW({"a", "b"}, {fv::TIMESTAMP(), fv::ARRAY(fv::VARCHAR())});
  types.push_back(pair);
  types.push_back(fv::ROW({}, {}));
  types.push_back(fv::ARRAY(fv::ARRAY(pair)));
  types.push_back(fv::MAP(fv::VARCHAR(), fv::DECIMAL(5, 1)));
  types.push_back(fv::MAP(fv::DATE(), fv::MAP(fv::BIGINT(), pair)));
  return types;
}

void expectSameValues(
    const fv::BaseVector& actual,
    const fv::BaseVector& expected) {
  ASSERT_EQ(*actual.type(), *expected.type());
  ASSERT_EQ(actual.size(), expected.size());
  for (fv::vector_size_t row = 0; row < actual.size(); ++row) {
    // Velox crashes when it compares with a null constant of a complex type.
    ASSERT_TRUE(
        expected.isNullAt(row) ? actual.isNullAt(row)
                               : actual.equalValueAt(&expected, row, row))
        << "row " << row << " is " << actual.toString(row) << ", not "
        << expected.toString(row);
  }
}

void RandomVectors::setScalar(fv::BaseVector& vector, fv::vector_size_t row) {
  const int64_t number =
      below(2) == 0 ? below(3) : below(2'000'000) - 1'000'000;
  const auto set = [&](auto value) {
    vector.asFlatVector<decltype(value)>()->set(row, value);
  };
  switch (vector.typeKind()) {
    case fv::TypeKind::BOOLEAN:
      return set(number % 2 == 0);
    case fv::TypeKind::TINYINT:
      return set(static_cast<int8_t>(number));
    case fv::TypeKind::SMALLINT:
      return set(static_cast<int16_t>(number));
    case fv::TypeKind::INTEGER:
      return set(static_cast<int32_t>(number));
    case fv::TypeKind::BIGINT:
      // Few enough digits for every decimal, and zone 0 for a zoned timestamp.
      return set(vector.type()->isDecimal() ? number % 10'000 : number * 4096);
    case fv::TypeKind::HUGEINT:
      return set(
          number *
          (fv::int128_t{1} << (vector.type()->isDecimal() ? 100 : 107)));
    case fv::TypeKind::REAL:
      return set(static_cast<float>(number) / 4);
    case fv::TypeKind::DOUBLE:
      return set(static_cast<double>(number) / 8);
    case fv::TypeKind::TIMESTAMP:
      return set(
          fv::Timestamp(number * 50'000, std::abs(number) % 1'000'000 * 1'000));
    case fv::TypeKind::UNKNOWN:
      return vector.setNull(row, true);
    default: {
      // Short and long, and mostly not UTF-8.
      const std::string bytes(std::abs(number) % 30, static_cast<char>(number));
      return set(fv::StringView(bytes));
    }
  }
}

fv::VectorPtr RandomVectors::lists(
    const fv::TypePtr& type,
    fv::vector_size_t size) {
  // Velox lets lists leave gaps, and lie in any order.
  std::vector<fv::vector_size_t> offsets(size);
  std::vector<fv::vector_size_t> sizes(size);
  fv::vector_size_t total = 0;
  for (auto row = size - 1; row >= 0; --row) {
    offsets[row] = total + below(2);
    sizes[row] = below(type->isMap() ? 2 : 4);
    total = offsets[row] + sizes[row];
  }
  if (type->isMap()) {
    return std::make_shared<fv::MapVector>(
        pool(),
        type,
        nullptr,
        size,
        indices(offsets),
        indices(sizes),
        flat(type->childAt(0), total, false),
        flat(type->childAt(1), total));
  }
  return std::make_shared<fv::ArrayVector>(
      pool(),
      type,
      nullptr,
      size,
      indices(offsets),
      indices(sizes),
      flat(type->childAt(0), total));
}

fv::VectorPtr RandomVectors::flat(
    const fv::TypePtr& type,
    fv::vector_size_t size,
    bool nullable) {
  auto vector = type->isArray() || type->isMap()
      ? lists(type, size)
      : fv::BaseVector::create(type, size, pool());
  if (auto* fields = vector->as<fv::RowVector>()) {
    for (auto& child : fields->children()) {
      child = flat(child->type(), size);
    }
  }
  const bool hasNulls = nullable && below(3) > 0;
  for (fv::vector_size_t row = 0; row < size; ++row) {
    if (vector->isScalar()) {
      setScalar(*vector, row);
    }
    if (hasNulls && below(4) == 0) {
      vector->setNull(row, true);
    }
  }
  return vector;
}

fv::VectorPtr RandomVectors::encodeChildren(const fv::VectorPtr& vector) {
  const auto& type = vector->type();
  if (const auto* fields = vector->as<fv::RowVector>()) {
    std::vector<fv::VectorPtr> children;
    for (const auto& child : fields->children()) {
      children.push_back(encode(child, false));
    }
    return std::make_shared<fv::RowVector>(
        pool(), type, vector->nulls(), vector->size(), children);
  }
  if (const auto* array = vector->as<fv::ArrayVector>()) {
    return std::make_shared<fv::ArrayVector>(
        pool(),
        type,
        array->nulls(),
        array->size(),
        array->offsets(),
        array->sizes(),
        encode(array->elements(), false));
  }
  if (const auto* map = vector->as<fv::MapVector>()) {
    return std::make_shared<fv::MapVector>(
        pool(),
        type,
        map->nulls(),
        map->size(),
        map->offsets(),
        map->sizes(),
        encode(map->mapKeys(), false),
        encode(map->mapValues(), false));
  }
  return vector;
}

fv::VectorPtr RandomVectors::encode(
    const fv::VectorPtr& vector,
    bool mayBeLazy) {
  const auto size = vector->size();
  if (size == 0) {
    return vector;
  }
  bool allEqual = true;
  for (fv::vector_size_t row = 1; row < size; ++row) {
    allEqual = allEqual && vector->equalValueAt(vector.get(), row, 0);
  }
  if (allEqual && below(2) == 0) {
    return fv::BaseVector::wrapInConstant(size, size - 1, vector);
  }

  switch (below(5)) {
    case 0: { // A dictionary that holds the nulls itself, over reversed values.
      const auto reversed =
          fv::BaseVector::create(vector->type(), size, pool());
      std::vector<fv::vector_size_t> rows(size);
      for (fv::vector_size_t row = 0; row < size; ++row) {
        rows[row] = size - 1 - row;
        reversed->copy(vector.get(), rows[row], row, 1);
      }
      return fv::BaseVector::wrapInDictionary(
          below(2) == 0 ? vector->nulls() : nullptr,
          indices(rows),
          size,
          encode(reversed, mayBeLazy));
    }
    case 1: {
      const auto offset = 1 + below(10);
      const auto padded =
          fv::BaseVector::create(vector->type(), offset + size, pool());
      padded->copy(flat(vector->type(), offset, false).get(), 0, 0, offset);
      padded->copy(vector.get(), offset, 0, size);
      return encode(padded, false)->slice(offset, size);
    }
    case 2:
      return mayBeLazy ? lazy(encode(vector, false)) : vector;
    default:
      return encodeChildren(vector);
  }
}

fv::RowVectorPtr RandomVectors::encodeColumns(const fv::RowVectorPtr& batch) {
  std::vector<fv::VectorPtr> columns;
  for (const auto& column : batch->children()) {
    columns.push_back(encode(column));
  }
  return std::make_shared<fv::RowVector>(
      pool(), batch->type(), nullptr, batch->size(), columns);
}

} // namespace rowkind::velox::test
