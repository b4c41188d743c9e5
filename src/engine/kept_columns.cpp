#include "engine/kept_columns.h"

#include "engine/rows.h"

extern "C" {
#include "common/md5.h"
}

namespace hevo {
namespace {

// One of the columns in a row. The tools, and users after them, give these many types.
class KeptCell {
public:
    KeptCell(const History &history, KeptColumns::Meaning meaning, TupleTableSlot &row)
        : KeptCell(row, history.kept.attributes[meaning]) {}
    KeptCell(TupleTableSlot &row, AttrNumber attribute) : row_(row), position_(attribute - 1) {}

    bool exists() const { return position_ >= 0; }

    void set_text(const char *value) const {
        if (!exists())
            return;
        Oid input;
        Oid parameter;
        getTypeInputInfo(attribute()->atttypid, &input, &parameter);
        with_default_formats([&] {
            put_cell(row_, position_,
                     Cell::of(OidInputFunctionCall(input, pstrdup(value), parameter, attribute()->atttypmod)));
        });
    }

    void set_flag(bool value) const {
        if (exists() && attribute()->atttypid == BOOLOID)
            put_cell(row_, position_, Cell::of(BoolGetDatum(value)));
        else if (exists())
            set_text(is_number() ? (value ? "1" : "0") : (value ? "True" : "False"));
    }

    void set_time(std::optional<Time> time) const {
        constexpr Time kUnixEpoch = (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
        if (!exists())
            return;
        if (!time || (is_timestamp() && attribute()->atttypmod < 0))
            put_cell(row_, position_, time ? Cell::of(TimestampTzGetDatum(*time)) : Cell{});
        else if (is_number())
            set_text(psprintf("%lld", static_cast<long long>((*time - kUnixEpoch) / kMillisecond)));
        else
            set_text(c_string(printed(TimestampTzGetDatum(*time), TIMESTAMPTZOID)));
    }

    bool lies_in(Time millisecond) const {
        if (!exists() || !is_timestamp() || row_.tts_isnull[position_])
            return false;
        return time() >= millisecond && time() < millisecond + kMillisecond;
    }

    Time time() const { return DatumGetTimestampTz(row_.tts_values[position_]); }

private:
    Form_pg_attribute attribute() const { return TupleDescAttr(row_.tts_tupleDescriptor, position_); }
    bool is_timestamp() const {
        return attribute()->atttypid == TIMESTAMPOID || attribute()->atttypid == TIMESTAMPTZOID;
    }
    bool is_number() const { return TypeCategory(attribute()->atttypid) == TYPCATEGORY_NUMERIC; }

    TupleTableSlot &row_;
    int position_;
};

// As dbt's: the MD5 of the key's values and the start, joined by bars. Unlike dbt, this escapes a bar within one of
// several values, so that no two keys give one id.
const char *version_id(const History &history, const Version &version) {
    StringInfoData joined;
    initStringInfo(&joined);
    const auto add = [&](int column) {
        for (const char byte : printed(version.cells()[column].value, history.columns[column].base_type)) {
            if (history.key.size() > 1 && (byte == '|' || byte == '\\'))
                appendStringInfoChar(&joined, '\\');
            appendStringInfoChar(&joined, byte);
        }
        appendStringInfoChar(&joined, '|');
    };
    std::for_each(history.key.begin(), history.key.end(), add);
    if (history.key.empty())
        add(history.id_column);
    appendStringInfoString(&joined, c_string(printed(TimestampGetDatum(version.valid_from), TIMESTAMPOID)));

    constexpr int kHexDigits = 32;
    char *digest = static_cast<char *>(palloc(kHexDigits + 1));
    const char *failure = nullptr;
    if (!pg_md5_hash(joined.data, joined.len, digest, &failure))
        elog(ERROR, "could not compute an MD5 hash: %s", failure);
    return digest;
}

} // namespace

void write_kept_beginning(const History &history, const Version &version, Time loaded_at, TupleTableSlot &row) {
    const auto cell = [&](KeptColumns::Meaning meaning) { return KeptCell(history, meaning, row); };
    cell(KeptColumns::kSynced).set_time(loaded_at);
    cell(KeptColumns::kTombstone).set_flag(false);
    // An adopted row keeps its microseconds, at which the row before it ends, and its id.
    if (cell(KeptColumns::kStart).lies_in(version.valid_from))
        return;
    cell(KeptColumns::kStart).set_time(version.valid_from);
    cell(KeptColumns::kUpdatedAt).set_time(version.valid_from);
    if (cell(KeptColumns::kVersionId).exists())
        cell(KeptColumns::kVersionId).set_text(version_id(history, version));
}

void write_kept_ending(const History &history, const Ending &ending, TupleTableSlot &row) {
    const KeptCell end(history, KeptColumns::kEnd, row);
    const bool reaches_next = history.kept.end_is_exclusive && !ending.deleted;
    if (ending.active)
        end.set_time(history.kept.open_end);
    else if (const Time time = ending.valid_to + (reaches_next ? kMillisecond : 0); !end.lies_in(time))
        end.set_time(time);
    KeptCell(history, KeptColumns::kActive, row).set_flag(ending.active);
}

void align_kept_end(const History &history, const Version &version, Relation leaf, const ReadView &view,
                    TupleTableSlot &row) {
    const char *name = get_attname(history.table, history.kept.attributes[KeptColumns::kStart], true);
    if (name == nullptr)
        return;
    const Time millisecond = version.ending.valid_to + kMillisecond;
    Cursor cursor(history, leaf, view);
    cursor.seek_from(version.cells(), millisecond);
    if (TupleTableSlot *next = cursor.next())
        if (const KeptCell start(*next, get_attnum(RelationGetRelid(leaf), name)); start.lies_in(millisecond))
            KeptCell(history, KeptColumns::kEnd, row).set_time(start.time());
    cursor.close();
}

} // namespace hevo
