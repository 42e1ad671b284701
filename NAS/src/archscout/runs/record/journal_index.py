"""A journal's lines by their event. Each is parsed once, however often a long search asks."""

from collections.abc import Iterator

from archscout.runs.record.journal import Entry, Journal

# There is no end to these lines, so they are read from the disk each time, and never kept in memory.
_COUNTLESS_EVENTS = "round", "training"
# Lines of these kinds are void once the search has been extended, as the later stages then run again.
_EVENTS_OF_ONE_ENDING = "stage", "trained", "failed", "refitted", "note"


class JournalIndex:
    def __init__(self, reader: Journal) -> None:
        self._reader = reader
        self._by_event: dict[str, list[Entry]] = {}
        self._latest: Entry = {}

    def each(self, event: str) -> Iterator[Entry]:
        if event in _COUNTLESS_EVENTS:
            return (entry for entry in Journal(self._reader.path).follow() if entry["event"] == event)
        self._catch_up()
        return iter(self._by_event.get(event, []))

    def latest(self) -> Entry:
        self._catch_up()
        return self._latest

    def _catch_up(self) -> None:
        for entry in self._reader.follow():
            self._latest, event = entry, entry["event"]
            if event == "extension":
                self._by_event |= {void: [] for void in _EVENTS_OF_ONE_ENDING}
            if event not in _COUNTLESS_EVENTS:
                self._by_event.setdefault(event, []).append(entry)
