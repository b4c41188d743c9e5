#include "sources/snapshots/scan_worker.h"

#include "engine/scans.h"
#include "pg/settings.h"
#include "sources/snapshots/parts.h"

extern "C" {
#include "optimizer/paths.h"

PGDLLEXPORT void hevo_scan_worker(dsm_segment *segment, shm_toc *contents);
}

namespace hevo {

// The shared scan follows it.
struct ScanJob {
    Time at;
    Oid table;
    int width;
    Parts::Shape shape;
    SharedFileSet files;

    ParallelTableScanDesc scan() { return reinterpret_cast<ParallelTableScanDesc>(this + 1); }
};

namespace {

using Entry = VersionTable::Entry;

// A worker cannot check rows against the transaction's snapshot, or evaluate a default that is not parallel safe.
bool can_serve(Relation table) {
    const TupleConstr *constraints = RelationGetDescr(table)->constr;
    const bool has_defaults = constraints != nullptr && constraints->num_defval > 0;
    return settings::enable_scan_worker && Worker::may_work_on(table) && !IsolationUsesXactSnapshot() &&
           !has_defaults && RelationGetNumberOfBlocks(table) >= static_cast<BlockNumber>(min_parallel_table_scan_size);
}

} // namespace

void scan_version_images(const History &history, const Scope *scope, Time at, int width, ParallelTableScanDesc shared,
                         Callback<const Entry &> visit) {
    StringInfoData record;
    initStringInfo(&record);
    const auto visit_image = [&](const Version &version) {
        if (!version.outlasts(at))
            return;
        record.len = 0;
        append_record(history, Entry{0, 0, VersionTable::kUnmatched}, version.cells(), width, record);
        visit(*reinterpret_cast<const Entry *>(record.data));
    };
    if (scope != nullptr)
        scan_scope(history, *scope, at, visit_image);
    else
        scan_periods_and_values(history, {at, at}, shared, visit_image);
}

void ScanWorker::start(const History &history, Time at, int width, Parts::Shape shape) {
    Relation table = table_open(history.table, NoLock);
    if (can_serve(table) && !skips_other_versions(history, {at, at})) {
        Snapshot snapshot = view_.emplace(ReadView::latest()).snapshot();
        worker_.start("hevo_scan_worker", sizeof(ScanJob) + table_parallelscan_estimate(table, snapshot),
                      [&](void *place) {
                          job_ = new (place) ScanJob{at, history.table, width, shape, {}};
                          table_parallelscan_initialize(table, job_->scan(), snapshot);
                          SharedFileSetInit(&job_->files, worker_.segment());
                      });
    }
    table_close(table, NoLock);
}

ParallelTableScanDesc ScanWorker::shared_scan() const {
    return job_->scan();
}

Spill ScanWorker::spilled_part(int part) {
    worker_.wait();
    Spill file(job_->shape.block_bytes);
    file.open_shared(job_->files, part);
    return file;
}

void ScanWorker::stop() {
    worker_.stop();
    if (view_)
        std::exchange(view_, std::nullopt)->close();
}

} // namespace hevo

void hevo_scan_worker(dsm_segment *segment, shm_toc *contents) {
    using namespace hevo;
    Worker::serve(contents, [&](void *place) {
        ScanJob &job = *static_cast<ScanJob *>(place);
        Relation table = table_open(job.table, AccessShareLock);
        SharedFileSetAttach(&job.files, segment);
        Parts parts(job.shape, &job.files);
        scan_version_images(*describe_history(table), nullptr, job.at, job.width, job.scan(),
                            [&](const Entry &entry) { parts.write(entry); });
        parts.finish_writing();
        table_close(table, AccessShareLock);
    });
}
