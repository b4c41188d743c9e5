// Staged rows that each hold a message of a change feed.
#pragma once

#include "catalog/load_log.h"
#include "sources/feeds/changed_keys.h"
#include "sources/feeds/field_map.h"
#include "sources/rows/decoder.h"

namespace hevo {

// The position of the column that holds the messages.
int message_column(const char *source, TupleDesc layout);

// Whether a load would take or reject all that the message says, so that it may be deleted.
bool is_consumed(const Format &format, const Given &message, const char *object);

// What may be stored of a message, which is a string if it was staged as text.
Json filter_rejected_message(const Format &format, const Json &message, const Exclusions &exclusions);

class FeedDecoder final : public Decoder {
public:
    // The messages are read twice: columns must exist before any value is converted.
    FeedDecoder(const Format &format, const char *object, StoredSource &source);

    Span<const NewColumn> new_columns(const History &history) override;
    void bind(EventBuilder &builder) override;
    void decode(TupleTableSlot *row, Vector<Event> &events) override;
    void identify(TupleTableSlot *row, Vector<Event> &events) override;
    Names missing_columns() const override;
    Json filter_reject(std::string_view column, const Json &value, const Exclusions &exclusions) const override;

    // Once the messages have been loaded. For an attached history it is normal that none was about its object.
    void finish(const LoadEntry &load, bool is_attached) const;

private:
    Span<Change> changes_in(const TupleTableSlot *row);
    void each_change(Callback<Change &> visit);
    void add_events(Change &change, Vector<Event> &events);
    void order_around_truncates(Change &change);
    void warn_of_connector(std::string_view connector);
    std::optional<Event> former_record(const Change &change);
    std::optional<Event> event_of(const Change &change, const Draft &draft);
    const ChangedKeys &changed_keys();

    Draft &draft_of(const Change &change, Fields fields, bool key_only);
    void name_row(const Change &change, Fields old_row, Event &deletion);
    void add_absent(Fields fields, Draft &draft);
    void add_omitted(const Change &change, Draft &draft);
    Given read(const Field &field, const Column &column);
    Value annotation_of(Fields replaced);

    const Format &format_;
    ObjectFilter filter_;
    StoredSource &source_;
    int position_;
    Oid type_;
    EventBuilder *builder_ = nullptr;
    const FieldMap *map_ = nullptr;
    Span<bool> was_seen_;
    bool saw_whole_row_ = false;
    bool saw_update_ = false; // of those that omit what they left unchanged

    std::optional<Time> truncated_at_;
    int64 truncates_ = 0;
    bool has_warned_of_connector_ = false;
    MemoryContext context_ = CurrentMemoryContext;
    ChangedKeys *changed_keys_ = nullptr; // made when the first is needed
    std::optional<Event> last_delete_;
    MemoryContext last_delete_context_ = new_context("hevo last delete");
};

} // namespace hevo
