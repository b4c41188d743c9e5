// Debezium's change events, with or without the schema envelope.
#include "sources/feeds/debezium_source.h"
#include "sources/feeds/debezium_values.h"

namespace hevo {
namespace {

// Schema changes, transaction markers and heartbeats.
bool is_about_no_row(const Json &event) {
    return event.has("ddl") || event.has("tableChanges") || event.has("databaseName") ||
           (event.has("status") && event.has("event_count")) || (event.size() == 1 && event.has("ts_ms"));
}

// Some connectors have other words for a schema and a table.
std::string_view first_text(const Json &source, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names)
        if (const std::string_view text = source[name].text(); !text.empty())
            return text;
    return "";
}

// MongoDB's rows are strings of its own JSON, and Cassandra's hold only the cells that were written.
bool has_unreadable_row(const Json &source) {
    const std::string_view connector = source["connector"].text();
    return connector == "mongodb" || connector == "cassandra" || (connector.empty() && source.has("collection"));
}

bool is_wanted(const Json &event, ObjectFilter &filter, bool is_truncate) {
    const Json source = event["source"];
    const std::string_view schema = first_text(source, {"schema", "db", "keyspace"});
    const std::string_view table = first_text(source, {"table", "collection"});
    if (has_unreadable_row(source) && (table.empty() || filter.admits(schema, table)))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("its row cannot be read: the connectors for MongoDB and Cassandra are not supported"),
                errhint("Take each whole record out of its message in a query, and load that with format => 'json'."));
    if (!filter.picks(schema, table)) {
        if (table.empty())
            refuse_message("the change names no table in \"source\"");
        return false;
    }
    if (is_truncate)
        filter.check_truncate(schema, table);
    return true;
}

// The members of "before" or "after", with their entries in the schema.
Fields typed_members(const Json &event, const Json &schema, std::string_view part) {
    const Fields fields = members_of(event[part]);
    if (fields.empty() || schema.is_null())
        return fields;
    const Json parts = schema["fields"];
    int place = 0;
    while (place < parts.size() && parts.at(place)["field"].text() != part)
        place++;
    const Json entries = parts.at(place)["fields"];
    for (int i = 0; i < entries.size(); i++) {
        const Json entry = entries.at(i);
        const std::string_view name = entry["field"].text();
        Field *field = std::partition_point(fields.begin(), fields.end(), [&](const Field &other) {
            return std::pair(other.name.size(), other.name) < std::pair(name.size(), name);
        });
        if (field != fields.end() && field->name == name)
            field->type = entry;
    }
    return fields;
}

Op op_named(std::string_view name) {
    if (name == "c" || name == "i")
        return Op::Insert;
    if (name == "u")
        return Op::Update;
    if (name == "r")
        return Op::Read;
    if (name == "d")
        return Op::Delete;
    refuse_message("the message has no \"op\" that Debezium writes");
}

class Debezium final : public Format {
public:
    bool sends_old_rows() const override { return true; }

    void decode(const Json &message, ObjectFilter &filter, Vector<Change> &changes) const override {
        const Json own_op = message["op"];
        const bool is_wrapped = own_op.is_null() && message.has("payload");
        const Json event = is_wrapped ? message["payload"] : message;
        const std::string_view name = (is_wrapped ? event["op"] : own_op).text();
        const bool is_tombstone = event.is_null();
        if (is_tombstone || name == "m" || (!event.has("op") && is_about_no_row(event)))
            return;
        Change change;
        change.is_truncate = name == "t";
        if (!change.is_truncate)
            change.op = op_named(name);
        if (!is_wanted(event, filter, change.is_truncate))
            return;

        change.stamp = event;
        const Json schema = message["schema"];
        change.row = typed_members(event, schema, change.op == Op::Delete ? "before" : "after");
        change.may_end_key_change = change.op == Op::Insert;
        if (change.op == Op::Update)
            change.former = typed_members(event, schema, "before");
        if (change.op == Op::Delete && change.row.empty())
            ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION), errmsg("the delete has no \"before\", and so no key"),
                    errhint("Give the source table a primary key, or REPLICA IDENTITY FULL."));
        if (!change.is_truncate && change.row.empty())
            refuse_message("the change has no row in \"after\"");
        changes.push(change);
    }

    void read_stamp(Change &change) const override { debezium::read_source(change.stamp, change); }

    // As PostgreSQL and Oracle, MySQL and MariaDB, and SQL Server name it.
    Json transaction_of(const Change &change) const override {
        for (const char *field : {"txId", "gtid", "commit_lsn"})
            if (const Json id = change.stamp["source"][field]; !id.is_null())
                return id;
        return change.stamp["transaction"]["id"];
    }

    Json filter_message(const Json &message, const Exclusions &exclusions) const override {
        check_stack_depth();
        if (!message.has("op") && !message.has("payload") && !message.has("after") && !message.has("before"))
            return exclusions.filter_record(message);
        return map_members(message, [&](std::string_view name, const Json &part) {
            if (name == "payload")
                return filter_message(part, exclusions);
            // The statement that made the change spells its values.
            if (name == "source")
                return map_members(part, [](std::string_view key, const Json &value) {
                    return key == "query" || key == "redo_sql" ? std::nullopt : std::optional(value);
                });
            if (name == "updateDescription")
                return Json();
            return name == "before" || name == "after" || name == "patch" ? exclusions.filter_record(part) : part;
        });
    }

    bool has_typed_source() const override { return true; }
    Oid stated_type(const Field &field) const override { return debezium::stated_type(field.type); }
    Json element_type(const Field &field) const override { return field.type["items"]; }

    Given read(const Field &field, const Column &column) const override {
        const std::optional<Given> decoded = debezium::read_encoded(field, column);
        return decoded ? *decoded : Format::read(field, column);
    }
};

} // namespace

const Format &debezium_format() {
    static const Debezium format;
    return format;
}

} // namespace hevo
