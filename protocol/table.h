#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/reader.h"

/// Field tables stay as the bytes that arrived, so every field keeps its type and its place.
/// They are validated once, then read through views.
namespace ackmq::protocol {

inline constexpr int kMaxNesting = 64;

/// RabbitMQ's letters, which clients follow where they differ from the specification's.
enum class FieldType : char {
  kBool = 't',
  kInt8 = 'b',
  kUint8 = 'B',
  kInt16 = 's',
  kUint16 = 'u',
  kInt32 = 'I',
  kUint32 = 'i',
  kInt64 = 'l',
  kSpecInt64 = 'L',
  kFloat = 'f',
  kDouble = 'd',
  kDecimal = 'D',
  kTimestamp = 'T',
  kVoid = 'V',
  kString = 'S',
  kByteArray = 'x',
  kArray = 'A',
  kTable = 'F',
};

/// The encoded items of a table or an array, which must be valid, as a range.
template <typename Item>
class Items {
 public:
  class Iterator {
   public:
    using value_type = Item;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Bytes bytes) : reader_{bytes} { ++*this; }
    const Item& operator*() const { return item_; }
    Iterator& operator++() {
      ended_ = reader_.rest().empty();
      if (!ended_) item_ = Item::read(reader_);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return ended_; }

   private:
    Reader reader_;
    Item item_;
    bool ended_ = false;
  };

  Items() = default;
  explicit Items(Bytes valid_bytes) : bytes_{valid_bytes} {}

  [[nodiscard]] Bytes bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] Iterator begin() const { return Iterator{bytes_}; }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  Bytes bytes_;
};

class TableView;
struct Field;
using ArrayView = Items<Field>;

/// A borrowed value. Each accessor gives nothing for a value of another kind.
struct Field {
  FieldType type = FieldType::kVoid;
  Bytes payload;  ///< Without its length.

  static Field read(Reader& reader);

  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> real() const;
  /// An integer or a real.
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<std::string_view> string() const;
  [[nodiscard]] std::optional<ArrayView> array() const;
  [[nodiscard]] std::optional<TableView> table() const;

  /// The same for equal values, whatever the width of a number.
  [[nodiscard]] std::string canonical() const;
  /// As RabbitMQ's error texts name the type, and show the value.
  [[nodiscard]] std::string_view type_name() const;
  [[nodiscard]] std::string describe() const;
};

struct Entry {
  std::string_view name;
  Field value;

  static Entry read(Reader& reader);
};

class TableView : public Items<Entry> {
 public:
  using Items::Items;

  /// Throws unless `bytes` is a well-formed table, at every depth.
  [[gnu::noinline]] static TableView validate(Bytes bytes);

  [[nodiscard]] std::optional<Field> find(std::string_view name) const;
  [[nodiscard]] std::optional<std::string_view> string(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name) const;
  /// False if absent.
  [[nodiscard]] bool flag(std::string_view name) const;
  /// Empty if absent.
  [[nodiscard]] TableView table(std::string_view name) const;
  [[nodiscard]] ArrayView array(std::string_view name) const;
};

class Table;
class Array;

struct Timestamp {
  std::int64_t seconds = 0;
};

/// An argument to build a table or an array from, which borrows like a string_view. The C++ type
/// picks the field type.
class Value {
 public:
  // NOLINTBEGIN(*-explicit-constructor): so that a table reads as a literal
  Value(Field field) : field_{field} {}
  Value(std::same_as<bool> auto flag)
      : field_{.type = FieldType::kBool, .payload = {flag ? "\1" : "", 1}} {}
  Value(std::int64_t number) : Value{FieldType::kInt64, number} {}
  Value(Timestamp time) : Value{FieldType::kTimestamp, time.seconds} {}
  template <std::convertible_to<std::string_view> Text>
  Value(const Text& string) : field_{.type = FieldType::kString, .payload = string} {}
  Value(TableView table) : field_{.type = FieldType::kTable, .payload = table.bytes()} {}
  Value(const Table& table);
  Value(const Array& array);
  // NOLINTEND(*-explicit-constructor)

  [[nodiscard]] Field field() const {
    return number_ ? Field{.type = field_.type, .payload = {number_->data(), number_->size()}}
                   : field_;
  }

 private:
  Value(FieldType type, std::int64_t number) : field_{.type = type} {
    store_big_endian(number_.emplace().data(), number);
  }

  Field field_;
  std::optional<std::array<char, sizeof(std::int64_t)>> number_;
};

class Array {
 public:
  void add(const Value& value);
  [[nodiscard]] ArrayView view() const { return ArrayView{bytes_}; }

 private:
  std::string bytes_;
};

class Table {
 public:
  Table() = default;
  explicit Table(TableView view) : bytes_{view.bytes()} {}
  Table(std::initializer_list<std::pair<std::string_view, Value>> entries);

  void add(std::string_view name, const Value& value);
  [[nodiscard]] TableView view() const { return TableView{bytes_}; }

  /// A copy of `table` without the entries of that name.
  [[nodiscard]] static Table without(TableView table, std::string_view name);

 private:
  std::string bytes_;
};

}  // namespace ackmq::protocol
