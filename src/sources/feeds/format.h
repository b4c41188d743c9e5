// What a change feed's format must tell: the changes in a message, and the meaning of their values.
#pragma once

#include "pg/text.h"
#include "sources/feeds/object_filter.h"
#include "sources/rows/converter.h"
#include "sources/rows/exclusions.h"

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
    std::string_view unknown_connector; // whose positions cannot be read
    Json stamp;                         // what Format::read_stamp() and transaction_of() need
    Fields row;
    Fields former;                  // the row before an update, or its key
    std::optional<Fields> replaced; // the values that an update replaced, where only they can order it
    bool omits_unchanged = false;
    bool may_end_key_change = false; // an insert that belongs to any delete at the same position
};

class Format {
public:
    virtual void decode(const Json &message, ObjectFilter &filter, Vector<Change> &changes) const = 0;
    // Fills in the time and position, if decode() has left that until the change becomes an event.
    virtual void read_stamp(Change & /*change*/) const {}
    // The id of the source's transaction, or null.
    virtual Json transaction_of(const Change & /*change*/) const { return {}; }
    // What may be kept of a rejected message, which need not be well formed.
    virtual Json filter_message(const Json &message, const Exclusions &exclusions) const = 0;
    // The type of the column that a new field adds, or InvalidOid to go by its JSON.
    virtual Oid stated_type(const Field & /*field*/) const { return InvalidOid; }
    // For a value that is not null.
    virtual Given read(const Field &field, const Column &column) const;
    // What the message says of the elements of an array.
    virtual Json element_type(const Field & /*field*/) const { return {}; }
    // Whether an update leaves out values that it did not change.
    virtual bool omits_unchanged() const { return false; }
    // Whether a delete comes with the row that it removes.
    virtual bool sends_old_rows() const { return false; }
    virtual bool has_control_fields() const { return false; }
    // Whether the source is a database, in which a field keeps its type from one message to the next.
    virtual bool has_typed_source() const { return false; }
    // The IntervalStyle under which its text is read.
    virtual int interval_style() const { return INTSTYLE_POSTGRES; }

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
Datum from_base64(std::string_view text);
// PostgreSQL's zero, 2000-01-01, is what a transaction has that was replayed from elsewhere with no time.
std::optional<Time> commit_time(std::optional<Time> stated);
[[noreturn]] void refuse_message(const char *problem);

} // namespace hevo
