"""The versioning rules at their plainest: keep every event, and work out the whole history each time.

Times are microseconds. Values map column names to values, and None in their place is a delete.
"""
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Optional

MILLISECOND = 1000
UNCHANGED = "(unchanged)"


def millisecond_of(time):
    return time - time % MILLISECOND


@dataclass(frozen=True)
class Event:
    key: Optional[int]  # None for every key
    time: int
    values: Optional[dict]
    sequence: Optional[int] = None
    ingested_at: Optional[int] = None  # None for the time of its load, which is later than any that is given
    load: int = 0
    in_snapshot: bool = False
    spared: frozenset = frozenset()  # the keys that an event for every key leaves alone

    def position(self):
        return (millisecond_of(self.time), self.in_snapshot, self.time, self.sequence is not None, self.sequence or 0,
                self.key is None, self.ingested_at is None, self.ingested_at or 0)

    def concerns(self, key):
        return self.key == key or (self.key is None and key not in self.spared)


class Version(NamedTuple):
    key: int
    valid_from: int
    valid_to: Optional[int]  # None while it is active
    deleted: bool
    values: dict


class Model:
    def __init__(self, tracked, untracked, partial):
        self.tracked, self.untracked, self.partial = tracked, untracked, partial
        self.events = []  # in order of arrival
        self.repeats = set()  # pairs of loads: one brought an event, and the other sent it again

    def tracked_values(self, values):
        return values and [values[column] for column in self.tracked]

    def completed(self, values, partial):
        absent = UNCHANGED if partial else None
        return values and {column: absent if values.get(column) is None else values[column]
                           for column in self.tracked + self.untracked}

    def load(self, load, events):
        """Returns the number of repeats."""
        def identity(event):
            return event.key, event.time, event.sequence, self.tracked_values(event.values)

        events = sorted((replace(event, load=load, values=self.completed(event.values, self.partial))
                         for event in events), key=Event.position)
        known = [identity(event) for event in self.events if not event.in_snapshot]
        fresh = [event for place, event in enumerate(events)
                 if identity(event) not in known + [identity(later) for later in events[place + 1:]]]
        self.repeats |= {(stored.load, load) for stored in self.events
                         if not stored.in_snapshot and identity(stored) in map(identity, events)}
        self.events += fresh
        return len(events) - len(fresh)

    def load_snapshot(self, load, at, rows, rejected_keys, row_times):
        at = millisecond_of(at)
        rows = {key: self.completed(values, partial=False) for key, values in rows.items()}
        self.events += [Event(key, row_times[key], values, load=load) for key, values in rows.items()
                        if key in row_times and self.begins_early(key, values, row_times[key], at)]
        self.events += [Event(key, at, values, load=load, in_snapshot=True) for key, values in rows.items()]
        spared = frozenset({*rows, *rejected_keys})
        self.events.append(Event(None, at, None, load=load, in_snapshot=True, spared=spared))

    def begins_early(self, key, values, row_time, at):
        """For a snapshot that is newer than all else."""
        previous = [event.time for event in self.events if event.key in (key, None)]
        active = [version.values for version in self.versions_of(key) if version.valid_to is None]
        return (all(millisecond_of(time) < millisecond_of(row_time) for time in previous) and row_time < at
                and self.tracked_values(values) not in map(self.tracked_values, active))

    def unload(self, load):
        self.events = [event for event in self.events if event.load != load]
        self.repeats = {pair for pair in self.repeats if load not in pair}

    def versions_of(self, key):
        versions, state = [], None
        events = sorted((event for event in self.events if event.concerns(key)), key=Event.position)
        for millisecond, simultaneous in groupby(events, lambda event: millisecond_of(event.time)):
            shown = None
            for event in simultaneous:
                state = event.values and {column: (state or {}).get(column) if value == UNCHANGED else value
                                          for column, value in event.values.items()}
                shown = state or shown

            current = versions.pop() if versions and versions[-1].valid_to is None else None
            if shown and current and self.tracked_values(shown) == self.tracked_values(current.values):
                current = current._replace(values=shown)
            elif shown:
                if current:
                    versions.append(current._replace(valid_to=millisecond - MILLISECOND))
                current = Version(key, millisecond, None, False, shown)
            if current:
                versions.append(current if state else current._replace(valid_to=millisecond, deleted=True))
        return versions

    def versions(self):
        keys = sorted({event.key for event in self.events} - {None})
        return [version for key in keys for version in self.versions_of(key)]
