// A parallel worker that spills a history's versions for a snapshot's join, while the load reads the snapshot's rows.
#pragma once

#include "catalog/scope.h"
#include "pg/scan.h"
#include "pg/worker.h"
#include "sources/snapshots/parts.h"
#include "sources/snapshots/version_table.h"

namespace hevo {

// Visits the images of the first `width` columns of the versions in force, within the scope if there is one.
// With `shared`, a share of the whole table's.
void scan_version_images(const History &history, const Scope *scope, Time at, int width, ParallelTableScanDesc shared,
                         Callback<const VersionTable::Entry &> visit);

struct ScanJob;

class ScanWorker {
public:
    // Does nothing if no worker is allowed or free. Otherwise the caller is in parallel mode until stop().
    void start(const History &history, Time at, int width, Parts::Shape shape);
    bool is_running() const { return worker_.is_running(); }
    // For the caller to read whatever the worker has not come to.
    ParallelTableScanDesc shared_scan() const;
    // Waits for the worker.
    Spill spilled_part(int part);
    void stop();

private:
    Worker worker_;
    ScanJob *job_ = nullptr;
    std::optional<ReadView> view_;
};

} // namespace hevo
