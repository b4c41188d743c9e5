// What copies and changes have in common: values that come as the source prints them.
#pragma once

#include "sources/following/layout.h"
#include "sources/loading/intake.h"

namespace hevo {

struct SentValue {
    Given::State state = Given::State::Null;
    std::string_view text; // ends in a zero byte
};

using SentRow = Span<const SentValue>;

// Reads the rows of one layout into drafts for one history.
class RowReader {
public:
    RowReader(const Layout &layout, const FollowedTable &table, EventBuilder &builder);

    // A draft lasts until the next call.
    Draft &read(SentRow row) { return read(row, false); }
    Draft &read_key(SentRow row) { return read(row, true); }
    // For a delete that must tell its row from another with the same key.
    Draft &read_old_row(SentRow row);

    // A table that had no key for a while may have had NULLs in those columns. A delete has no row after.
    bool has_key(SentRow after) const;
    // For an update or a delete. An update that leaves the replica identity alone has no row before.
    bool tells_old_key(SentRow before) const;
    bool same_key_text(SentRow left, SentRow right) const;
    const char *spelled_key(SentRow row) const;

private:
    struct Wire {
        int position;
        int column;
        bool is_key;
        bool identifies_row;
        const FollowedColumn *followed; // or nullptr
        // InvalidOid where the text itself is handed on, for conversion to another type.
        Oid type = InvalidOid;
        int32 typmod = -1;
        Oid input_parameter = InvalidOid;
        FmgrInfo input{};
    };

    Draft &read(SentRow row, bool key_only);
    Given parse(Wire &wire, std::string_view text);

    EventBuilder &builder_;
    Draft draft_;
    Draft old_row_;
    Vector<Wire> wires_ = make_vector<Wire>();
    Vector<int> key_ = make_vector<int>(); // places in wires_
    Given unparsed_;
};

class TableDecoder : public Decoder {
public:
    // Calls load(request) for the source's rows. The error for a bad one tells its key.
    void load(const Follow &follow, Source &source, Callback<Request &> load);

    // The history has been given the catalog's columns already.
    Span<const NewColumn> new_columns(const History & /*history*/) override { return {}; }
    Names missing_columns() const override { return {}; }
    // No row is ever set aside.
    void identify(TupleTableSlot * /*row*/, Vector<Event> & /*events*/) override {}

protected:
    explicit TableDecoder(const FollowedTable &table) : table_(table) {}
    ~TableDecoder() = default;

    // Runs the work of decoding one row.
    void decode_row(const RowReader &reader, SentRow row, Work work);
    // Gives a change its place among the others.
    Draft &place(Draft &draft, Op op, const ChangeStamp &stamp) const;
    std::optional<Event> build(const Draft &change) const;

    const FollowedTable &table_;
    EventBuilder *builder_ = nullptr;

private:
    static void add_context(void *self);

    const RowReader *reader_ = nullptr;
    SentRow row_;
};

// Whether a column that the catalog never showed may be kept under its own name.
bool takes_unknown_column(const History &history, const FollowedTable &table, const char *name);

} // namespace hevo
