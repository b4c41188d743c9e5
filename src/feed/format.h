// What a change feed's format must tell: the changes in a message, and the meaning of their values.
#pragma once

#include "input/converter.h"
#include "pg/json.h"

namespace hevo {

struct Field {
    std::string_view name;
    Json value;
    Json type; // what the message says of it, in the format's own terms
};

using Fields = Span<Field>;

struct Change {
    std::optional<Op> op;
    bool is_truncate = false;
    std::optional<Time> time;
    Sequence sequence;
    std::string_view subsequence; // the rest of a position that does not fit a sequence: bytes, compared as unsigned
    Log log;                      // with the skew that applies unless the history sets one
    Fields row;
    Fields former;                  // the row before an update, or its key
    std::optional<Fields> replaced; // the values that an update replaced, where only they can order it
    bool omits_unchanged = false;
    bool may_end_key_change = false; // an insert that belongs to a delete just before it at the same position
};

// Picks the changes of one table or one kind of object.
class ObjectFilter {
public:
    explicit ObjectFilter(const char *object) : object_(object) {}

    // Raises an error rather than pick two different ones.
    bool picks(std::string_view schema, std::string_view name);
    int64 passed_over() const { return passed_over_; }
    // It is normal that nothing was picked, unless something of nearly that name was passed over.
    void report_near_miss() const;

private:
    const char *object_; // nullptr for whatever comes
    const char *picked_ = nullptr;
    const char *near_miss_ = nullptr;
    int64 passed_over_ = 0;
    MemoryContext context_ = CurrentMemoryContext;
};

class Format {
public:
    virtual void decode(const Json &message, ObjectFilter &filter, Vector<Change> &changes) const = 0;
    // The type of the column that a new field adds, or InvalidOid to go by its JSON.
    virtual Oid stated_type(const Field & /*field*/) const { return InvalidOid; }
    // For a value that is not null.
    virtual Given read(const Field &field, const Column &column) const;
    // What the message says of the elements of an array.
    virtual Json element_type(const Field & /*field*/) const { return {}; }
    // Whether an update leaves out values that it did not change.
    virtual bool omits_unchanged() const { return false; }
    virtual bool has_control_fields() const { return false; }

protected:
    ~Format() = default;
};

const Format &stripe_format();
const Format &debezium_format();
const Format &wal2json_format();
const Format &flat_json_format();

// The changes in a staged message of type json, jsonb or text.
Span<Change> decode_message(const Format &format, const Given &message, ObjectFilter &filter);

// For the formats' own use.

Fields members_of(const Json &object);
// A JSON value as the SQL value most like it. An array becomes text[] if `as_array`.
Given given_of(const Json &value, bool as_array);
bool is_json_type(Oid type);
[[noreturn]] void refuse_message(const char *problem);

} // namespace hevo
