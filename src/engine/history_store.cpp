#include "engine/history_store.h"

#include "engine/kept_columns.h"
#include "engine/rows.h"
#include "engine/writer.h"

namespace hevo {

void Closings::add(RowHandle version, const Ending &ending) {
    constexpr int kMostWaiting = 1 << 17;
    waiting_.push({version, ending});
    // The versions' pages have just been read, and should still be in shared buffers when they are written.
    if (waiting_.size() >= std::min(NBuffers / 2, kMostWaiting))
        flush();
}

void Closings::flush() {
    for (const Closing &closing : waiting_) {
        CHECK_FOR_INTERRUPTS();
        TupleTableSlot *row = versions_.stored_row(closing.version);
        write_ending(history_, closing.ending, loaded_at_, *row);
        output_.update(closing.version, row);
    }
    waiting_.shrink(0);
}

void KeyArena::clear() {
    if (lasting_ != nullptr)
        MemoryContextReset(lasting_);
    MemoryContextReset(present_);
    MemoryContextSwitchTo(present_);
}

bool KeyArena::renew() {
    constexpr Size kLarge = 1 << 20;
    if (present_->mem_allocated < kLarge)
        return false;
    if (former_ == nullptr)
        former_ = new_context("hevo key", present_->parent);
    std::swap(present_, former_);
    MemoryContextReset(present_);
    MemoryContextSwitchTo(present_);
    return true;
}

MemoryContext KeyArena::lasting() {
    if (lasting_ == nullptr)
        lasting_ = new_context("hevo key", present_->parent);
    return lasting_;
}

namespace {

Output &output_for(Table &versions, const Preview *preview, Progress &progress) {
    if (preview != nullptr)
        return *make<PreviewOutput>(*preview, versions);
    return *make<Writer>(versions, progress);
}

} // namespace

HistoryStore::HistoryStore(const History &history, const HistorySchema &schema, Time loaded_at, const Preview *preview,
                           KeyChanges &key_changes, Progress &progress)
    : history_(history), schema_(schema), loaded_at_(loaded_at), key_changes_(key_changes), progress_(progress),
      context_(CurrentMemoryContext),
      view_(preview != nullptr && preview->is_of_statement ? ReadView::of_statement() : ReadView::latest()),
      versions_(history, history.table, view_), memo_relation_(table_open(history.memo_table, NoLock)),
      memo_cursor_(history, memo_relation_, view_), version_output_(&output_for(versions_, preview, progress)),
      closings_(history, loaded_at, versions_, *version_output_), is_preview_(preview != nullptr),
      keeps_memos_(preview == nullptr && !history.identity.empty()) {
    if (history.is_derived)
        check_not_derived(history.table);
}

void HistoryStore::prefetch(const Event &event) {
    begin_key(event.cells);
    versions_.cursor().prefetch_before(key_, millisecond_of(event.time));
}

void HistoryStore::begin_key(const Cell *key) {
    arena_.clear();
    key_ = key;
    newest_version_.reset();
    memos_end_ = kNever;
    next_retired_place_.reset();
    versions_.route(key);
}

Time HistoryStore::last_event_time() {
    Time last = kDawn;
    const StoredVersion *version = last_version_before(kNever);
    if (version != nullptr)
        last = std::max(version->began.time, version->ending.active ? kDawn : version->ending.last_step());

    const Memo *memo = last_memo_before(kNever);
    return memo != nullptr ? std::max(last, memo->event.time) : last;
}

void HistoryStore::close() {
    MemoryContextSwitchTo(context_);
    closings_.flush();
    if (memo_output_ != nullptr)
        memo_output_->finish();
    version_output_->finish();
    if (memos_ != nullptr)
        memos_->close();
    memo_cursor_.close();
    table_close(memo_relation_, NoLock);
    versions_.close();
    view_.close();
    CommandCounterIncrement();
}

bool HistoryStore::renew_arena() {
    CHECK_FOR_INTERRUPTS();
    newest_version_.reset();
    return arena_.renew();
}

Arena &HistoryStore::lasting_arena() {
    return lasting_arena_ ? *lasting_arena_ : lasting_arena_.emplace(arena_.lasting());
}

Event *HistoryStore::keep(const Event &event) {
    Event *copy = lasting_arena().copy(event);
    in_context(arena_.lasting(), [&] { copy_contents(history_, *copy); });
    return copy;
}

StoredVersion *HistoryStore::last_version_before(Time millisecond) {
    if (newest_version_ && (*newest_version_ == nullptr || (*newest_version_)->valid_from < millisecond))
        return *newest_version_;
    versions_.cursor().seek_before(key_, millisecond);
    StoredVersion *version = next_version();
    if (millisecond == kNever)
        newest_version_ = version;
    return version;
}

void HistoryStore::seek_versions(Time millisecond) {
    versions_.cursor().seek_from(key_, millisecond);
}

StoredVersion *HistoryStore::next_version() {
    TupleTableSlot *row = versions_.cursor().next();
    if (row == nullptr)
        return nullptr;
    const Version version = read_version(history_, *versions_.from_leaf(row), arena_.array<Cell>(schema_.width()));
    return arena_.copy(StoredVersion{version, Table::handle_of(*row)});
}

Memo *HistoryStore::last_memo_before(Time millisecond) {
    memo_cursor_.seek_before(key_, millisecond);
    past_memos_ = false;
    Memo *memo = next_memo();
    if (millisecond == kNever)
        memos_end_ = memo != nullptr ? memo->millisecond + kMillisecond : kDawn;
    return memo;
}

void HistoryStore::seek_memos(Time millisecond) {
    past_memos_ = millisecond >= memos_end_;
    if (!past_memos_)
        memo_cursor_.seek_from(key_, millisecond);
}

Memo *HistoryStore::next_memo() {
    TupleTableSlot *row = past_memos_ ? nullptr : memo_cursor_.next();
    if (row == nullptr)
        return nullptr;
    Memo *memo = arena_.copy(read_memo(history_, *row, arena_.array<Cell>(schema_.width())));
    memo->handle = Table::handle_of(*row);
    return memo->millisecond != kRetired ? memo : nullptr;
}

const std::optional<PastLoad> &HistoryStore::past_load(LoadId id) {
    auto &[cached_id, load] = past_loads_[static_cast<uint64>(id) % past_loads_.size()];
    if (std::exchange(cached_id, id) != id)
        load = id != kNoLoad ? find_load(history_, id) : std::nullopt;
    return load;
}

void HistoryStore::complete_from_load(Event &event) {
    if (event.origin != Origin::Change || (event.is_delete() && !event.names_row))
        return;
    const std::optional<PastLoad> &load = past_load(event.load);
    if (!load)
        return;
    if (load->kind == LoadKind::Snapshot)
        event.origin = Origin::Backdated;
    if (load->kind != LoadKind::Changes || load->columns_known == history_.columns_known)
        return;

    const auto says_nothing_of = [&](const Column &column) {
        return load->partial || event.names_row ||
               (load->omits_unchanged && event.op == Op::Update && column.can_be_toasted());
    };
    Cell *cells = arena_.array<Cell>(schema_.width());
    for (int i = 0; i < schema_.width(); i++) {
        const Column &column = history_.columns[i];
        const bool is_unchanged =
            column.number >= load->columns_known && event.cells[i].is_null() && says_nothing_of(column);
        cells[i] = is_unchanged ? Cell::unchanged() : event.cells[i];
    }
    event.cells = cells;
}

Log HistoryStore::log_of_version(const Event &began) {
    if (!began.sequence)
        return {};
    Log log = running_load_.second;
    if (began.load != running_load_.first)
        log = past_load(began.load).value_or(PastLoad{}).log;
    return log.for_op(began.op);
}

void HistoryStore::add_version(const Version &version) {
    TupleTableSlot *row = versions_.blank_row();
    write_version(history_, version, loaded_at_, *row);
    if (may_precede_fine_start(history_, version.ending))
        align_kept_end(history_, version, versions_.leaf().relation(), view_, *row);
    version_output_->insert(row);
}

void HistoryStore::change_version(const StoredVersion &stored, const Version &version) {
    const bool needs_next = may_precede_fine_start(history_, version.ending);
    if (delays_closings_ && !needs_next && only_ending_differs(stored, version) && version_output_->takes_any_order()) {
        closings_.add(stored.handle, version.ending);
        return;
    }
    TupleTableSlot *row = versions_.stored_row(stored.handle);
    rewrite_version(schema_, history_, stored, version, loaded_at_, *row);
    if (needs_next)
        align_kept_end(history_, version, versions_.leaf().relation(), view_, *row);
    version_output_->update(stored.handle, row);
}

void HistoryStore::remove_version(const StoredVersion &stored) {
    version_output_->remove(stored.handle);
}

void HistoryStore::open_memo_output() {
    if (memos_ == nullptr)
        in_context(context_, [&] {
            memos_ = make<Table>(history_, history_.memo_table, view_);
            memo_output_ = make<Writer>(*memos_, progress_);
        });
}

void HistoryStore::add_memo(const Memo &memo) {
    if (keeps_memos_)
        insert_memo(memo);
}

void HistoryStore::retire(const Event &event, bool began_version) {
    if (is_preview_)
        return;
    if (!next_retired_place_) {
        // The timeline is using the other cursor.
        Cursor cursor(history_, memo_relation_, view_);
        cursor.seek_before(key_, kRetired + 1);
        const TupleTableSlot *last = cursor.next();
        next_retired_place_ =
            last != nullptr ? read_memo(history_, *last, arena_.array<Cell>(schema_.width())).place + 1 : 0;
        cursor.close();
    }
    Memo memo{event, kRetired, (*next_retired_place_)++, false, began_version};
    memo.event.time -= std::exchange(memo.event.moved_by, 0);
    insert_memo(memo);
}

void HistoryStore::insert_memo(const Memo &memo) {
    open_memo_output();
    TupleTableSlot *row = memos_->blank_row();
    write_memo(history_, memo, *row);
    memo_output_->insert(row);
}

void HistoryStore::remove_memo(const Memo &memo) {
    work_alone();
    if (!keeps_memos_)
        return;
    open_memo_output();
    memo_output_->remove(memo.handle);
}

void HistoryStore::transfer(const Event &deletion, const Cell *state) {
    work_alone();
    key_changes_.transfer(deletion, state);
}

void HistoryStore::refuse_second_row() {
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("record %s has a row in two scopes of one instant", spelled_identity(history_, key_)),
            errdetail("Another snapshot of history %s at this time has it too.", history_.name),
            errhint("Give each snapshot the time at which it was taken, or take the other back with hevo.unload."));
}

void HistoryStore::refuse_snapshot() {
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("history %s already has another snapshot at this time", history_.name),
            errdetail("The two differ in record %s.", spelled_identity(history_, key_)),
            errhint("Give this one its own time, or find the first in hevo.loads and take it back with hevo.unload."));
}

} // namespace hevo
