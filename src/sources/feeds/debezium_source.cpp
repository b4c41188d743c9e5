#include "sources/feeds/debezium_source.h"

#include <charconv>

#include "sources/rows/times.h"

namespace hevo::debezium {
namespace {

// All sources but PostgreSQL stamp a change with a clock that does not follow their log.
constexpr Time kDefaultSkew = USECS_PER_HOUR;

enum class Connector { PostgreSql, MySql, SqlServer, Oracle, Other };

Connector connector_of(const Json &source, std::string_view name) {
    // Before version 0.9 a message did not name it.
    if (name.empty())
        return source["file"].is_string() ? Connector::MySql
               : source.has("commit_lsn") ? Connector::SqlServer
               : source.has("scn")        ? Connector::Oracle
                                          : Connector::PostgreSql;
    if (name == "postgresql" || name == "postgres")
        return Connector::PostgreSql;
    if (name == "mysql" || name == "mariadb")
        return Connector::MySql;
    if (name == "sqlserver")
        return Connector::SqlServer;
    return name == "oracle" ? Connector::Oracle : Connector::Other;
}

std::optional<Time> stamp_of(const Json &block) {
    if (const Json count = block["ts_us"]; count.is_number())
        return from_epoch(count.number(), 1);
    if (const Json count = block["ts_ms"]; count.is_number())
        return from_epoch(count.number(), kMillisecond);
    return {};
}

std::optional<Time> time_of(const Json &event, const Json &source, Connector connector) {
    // Oracle's own stamp is when the statement ran, which can be long before anyone else saw the change.
    if (const Json commit = connector == Connector::Oracle ? source["commit_ts_ms"] : Json(); commit.integer() > 0)
        return from_epoch(commit.number(), kMillisecond);
    const std::optional<Time> time = stamp_of(source);
    // Some connectors' snapshots have a source time of 0, and only the connector's own clock says when they ran.
    return time == from_epoch_microseconds(0) ? stamp_of(event) : commit_time(time);
}

[[noreturn]] void refuse_position(const Json &source, const char *field) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("\"%s\" in source.%s is no position in a log", abridged(source[field].spelled()), field),
            errhint("Stage the message as the connector wrote it."));
}

std::optional<uint64> number_from(std::string_view digits, int base) {
    uint64 number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
    return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

// It may come as a number or as a string.
std::optional<uint64> decimal_field(const Json &source, const char *field) {
    const Json value = source[field];
    if (value.is_null())
        return {};
    const std::optional<uint64> number = number_from(value.spelled(), 10);
    if (!number)
        refuse_position(source, field);
    return number;
}

// SQL Server and Oracle both address a log record by file, block and slot.
struct RecordAddress {
    uint64 file = 0;
    uint64 block = 0;
    uint64 slot = 0;
};

// As in 0000002a:00000100:0009, or 0x00002a.00000100.0010.
std::optional<RecordAddress> address_field(const Json &source, const char *field) {
    std::string_view text = source[field].is_null() ? "" : trimmed(source[field].spelled());
    if (text.empty() || text == "NULL")
        return {};
    if (starts_with(text, "0x"))
        text.remove_prefix(2);
    const std::size_t first = text.find_first_of(":.");
    const std::size_t last = text.find_last_of(":.");
    if (first == last)
        refuse_position(source, field);
    const auto part = [&](std::string_view digits) {
        const std::optional<uint64> number = number_from(digits, 16);
        if (!number)
            refuse_position(source, field);
        return *number;
    };
    return RecordAddress{part(text.substr(0, first)), part(text.substr(first + 1, last - first - 1)),
                         part(text.substr(last + 1))};
}

// The parts of a position, most significant first, packed into the 63 bits of a sequence.
class Projection {
public:
    // After a part that overflows, all are at their largest, so the result never falls as the position rises.
    Projection &add(uint64 part, int bits) {
        const uint64 largest = (UINT64CONST(1) << bits) - 1;
        has_overflowed_ |= part > largest;
        value_ = value_ << bits | (has_overflowed_ ? largest : part);
        return *this;
    }
    int64 value() const { return static_cast<int64>(value_); }
    bool has_overflowed() const { return has_overflowed_; }

private:
    uint64 value_ = 0;
    bool has_overflowed_ = false;
};

// Bytes that compare as the numbers do: each is its length, and then its bytes from the highest.
std::string_view ordered_bytes(std::initializer_list<uint64> parts, std::string_view suffix = "") {
    char *bytes = static_cast<char *>(palloc(parts.size() * (1 + sizeof(uint64)) + suffix.size()));
    std::size_t size = 0;
    for (const uint64 part : parts) {
        const int length = part == 0 ? 0 : pg_leftmost_one_pos64(part) / BITS_PER_BYTE + 1;
        bytes[size++] = static_cast<char>(length);
        for (int byte = length - 1; byte >= 0; byte--)
            bytes[size++] = static_cast<char>(part >> (byte * BITS_PER_BYTE));
    }
    return {bytes, size + suffix.copy(bytes + size, suffix.size())};
}

void read_postgresql(const Json &source, Change &change) {
    const Json lsn = source["lsn"];
    if (!lsn.is_null() || !source["sequence"].is_string()) {
        change.sequence = lsn.integer();
        return;
    }
    const Json own = Json::parse(source["sequence"].text()).at(1);
    if (!own.is_null())
        change.sequence = DatumGetInt64(parsed(c_string(own.spelled()), INT8OID));
}

// Older connectors send it as an insert.
bool is_snapshot_row(const Json &source, const Change &change) {
    if (change.op != Op::Insert)
        return change.op == Op::Read;
    const Json snapshot = source["snapshot"];
    return snapshot.is_true() || (snapshot.is_string() && snapshot.text() != "false");
}

// The number of the binary log's file, the offset in it and the row there. Stored sequences rely on these widths.
void read_mysql(const Json &source, Change &change) {
    if (!source["file"].is_string())
        return;
    const std::string_view name = source["file"].text();
    const uint64 file = number_from(name.substr(name.rfind('.') + 1), 10).value_or(0);
    const uint64 offset = std::max<int64>(source["pos"].integer().value_or(0), 0);
    const uint64 row = std::max<int64>(source["row"].integer().value_or(0), 0);
    const Projection projection = Projection().add(file, 19).add(offset, 32).add(row, 12);
    change.sequence = projection.value();
    if (projection.has_overflowed())
        change.subsequence = ordered_bytes({file, offset, row});

    // An incremental snapshot may name no file, and so no position.
    change.log.id = name.empty() ? Log::kNone : std::max(source["server_id"].integer().value_or(Log::kAny), Log::kAny);
}

// A snapshot's row has only commit_lsn.
void read_sql_server(const Json &source, Change &change) {
    const std::optional<RecordAddress> commit = address_field(source, "commit_lsn");
    if (!commit)
        return;
    const RecordAddress own = address_field(source, "change_lsn").value_or(RecordAddress{});
    change.sequence = Projection().add(commit->file, 31).add(commit->block, 32).value();
    change.subsequence = ordered_bytes({commit->file, commit->block, commit->slot, own.file, own.block, own.slot,
                                        decimal_field(source, "event_serial_no").value_or(0)});
}

// A snapshot's row has only scn. XStream gives lcr_position, in hex digits of one length, where LogMiner gives rs_id.
void read_oracle(const Json &source, Change &change) {
    constexpr std::size_t kLongestStreamPosition = 128;
    const std::optional<uint64> own = decimal_field(source, "scn");
    const std::optional<uint64> commit = decimal_field(source, "commit_scn");
    if (!own && !commit)
        return;
    const uint64 visible_from = commit ? *commit : *own;
    const Projection projection = Projection().add(visible_from, 63);
    change.sequence = projection.value();
    const RecordAddress record = address_field(source, "rs_id").value_or(RecordAddress{});
    const uint64 statement = decimal_field(source, "ssn").value_or(0);
    const uint64 place = decimal_field(source, "txSeq").value_or(0);
    const std::string_view stream = source["lcr_position"].text().substr(0, kLongestStreamPosition);
    const bool is_only_scn = !commit && record.file == 0 && statement == 0 && place == 0 && stream.empty();
    if (!is_only_scn || projection.has_overflowed())
        change.subsequence = ordered_bytes(
            {visible_from, own.value_or(0), record.file, record.block, record.slot, statement, place}, stream);
}

} // namespace

void read_source(const Json &event, Change &change) {
    const Json source = event["source"];
    const std::string_view name = source["connector"].text();
    const Connector connector = connector_of(source, name);
    change.time = time_of(event, source, connector);
    switch (connector) {
    case Connector::PostgreSql:
        read_postgresql(source, change);
        break;
    case Connector::MySql:
        read_mysql(source, change);
        break;
    case Connector::SqlServer:
        read_sql_server(source, change);
        break;
    case Connector::Oracle:
        read_oracle(source, change);
        break;
    case Connector::Other:
        change.unknown_connector = name;
        return;
    }
    change.log.skew = connector == Connector::PostgreSql ? 0 : kDefaultSkew;
    if (change.log.id != Log::kNone && is_snapshot_row(source, change))
        change.log.id = Log::kSnapshot;
}

} // namespace hevo::debezium
