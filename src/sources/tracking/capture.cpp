#include "sources/tracking/capture.h"

#include "catalog/cache.h"
#include "catalog/rights.h"
#include "pg/owner.h"
#include "sources/tracking/live_table.h"
#include "sources/tracking/recorder.h"

namespace hevo {

Capture::Capture(const Tracking &tracking, Relation leaf) : changes_(PendingChanges::of(tracking)), leaf_(leaf) {
    check_flush_is_ahead();
    // A write to a partition has not locked its parent, and the commit would be a bad time to wait for it.
    if (tracking.live != RelationGetRelid(leaf))
        LockRelationOid(tracking.live, AccessShareLock);
    if (owner_of(tracking.live) == owner_of(tracking.history))
        return;
    writer_ = GetUserId();
    check_may_load(tracking.history);
    check_no_row_security(tracking.history);
}

// The history is not kept locked: two writers that both had it could not add a column to it.
Span<const int> Capture::key() {
    if (key_.empty()) {
        const Tracking &tracking = changes_.tracking();
        const History &history = open_history(tracking.history, AccessShareLock);
        TupleDesc layout = RelationGetDescr(leaf_);
        key_ = in_context(context_, [&] { return find_key(history, tracking.live, layout); });
        unlock_history(history, AccessShareLock);
        lacks_key_ = std::count(key_.begin(), key_.end(), -1) > 0;
        if (lacks_key_)
            changes_.reread(writer_);
        has_virtual_key_ = !lacks_key_ && std::any_of(key_.begin(), key_.end(), [&](int position) {
            return virtual_expression(layout, position) != nullptr;
        });
    }
    return key_;
}

// Adds nothing if there is a present row, and it spells the key alike.
void Capture::add_departure(TupleTableSlot *former, TupleTableSlot *present) {
    const auto is_kept = [&](int position) {
        Form_pg_attribute column = TupleDescAttr(former->tts_tupleDescriptor, position);
        return !slot_attisnull(former, position + 1) && !slot_attisnull(present, position + 1) &&
               datum_image_eq(former->tts_values[position], present->tts_values[position], column->attbyval,
                              column->attlen);
    };
    const Span<const int> positions = key();
    if (lacks_key_)
        return;
    if (has_virtual_key_) {
        const VirtualColumns virtual_columns(RelationGetRelid(leaf_), RelationGetDescr(leaf_));
        slot_getallattrs(former);
        changes_.add_departure(virtual_columns.complete(former), positions);
        virtual_columns.close();
    } else if (present == nullptr || !std::all_of(positions.begin(), positions.end(), is_kept)) {
        changes_.add_departure(former, positions);
    }
}

void Capture::add_change(const TriggerData &trigger) {
    changes_.begin_write(writer_);
    if (TRIGGER_FIRED_BY_INSERT(trigger.tg_event)) {
        changes_.add_row(leaf_, trigger.tg_trigslot->tts_tid);
    } else if (TRIGGER_FIRED_BY_DELETE(trigger.tg_event)) {
        add_departure(trigger.tg_trigslot, nullptr);
    } else {
        add_departure(trigger.tg_trigslot, trigger.tg_newslot);
        changes_.add_row(leaf_, trigger.tg_newslot->tts_tid);
    }
}

// The caller's exclusive lock keeps the rows in their places, though other transactions wrote them.
void Capture::add_all_rows() {
    changes_.begin_write(writer_);
    const ReadView view = ReadView::latest();
    scan_table(
        RelationGetRelid(leaf_), view, [&](TupleTableSlot *row) { changes_.add_row(leaf_, row->tts_tid); }, 0);
    view.close();
}

void Capture::add_all_departures() {
    changes_.begin_write(writer_);
    const Span<const int> positions = key();
    if (!lacks_key_)
        LiveSource(leaf_).scan([&](TupleTableSlot *row) { changes_.add_departure(row, positions); });
    changes_.note_emptied(RelationGetRelid(leaf_));
}

} // namespace hevo
