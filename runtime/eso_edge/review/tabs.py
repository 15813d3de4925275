"""What each browser tab has shown and has ready, so that none repeats itself or takes another's bouts."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

_RESERVED_FOR_S = 120
_MAX_TABS = 100


@dataclass
class Tab:
    """One tab since its page was loaded. Bouts are named by their IDs."""

    shown: set[str] = field(default_factory=set)
    on_screen: Sequence[str] = ()
    ready: Sequence[str] = ()
    asked_s: float = 0.0


class Tabs:
    """The tabs of one server, by name. Threads may share it."""

    def __init__(self) -> None:
        self._tabs: dict[str, Tab] = {}
        self._lock = threading.Lock()

    def update(self, name: str, shown: Sequence[str] | None) -> Tab:
        """`shown` are the bouts that came on screen since it last asked, or None for a new page."""
        with self._lock:
            tab = self._tabs.pop(name, None)
            if tab is None or shown is None:
                tab = Tab()
            self._tabs[name] = tab
            if len(self._tabs) > _MAX_TABS:
                del self._tabs[next(iter(self._tabs))]
        tab.shown.update(shown or ())
        tab.on_screen = shown or tab.on_screen
        tab.asked_s = time.monotonic()
        return tab

    def reserved_by_others(self, own: Tab) -> set[str]:
        """A tab that has been idle gives its bouts up, or they would hold up the sample."""
        with self._lock:
            others = [tab for tab in self._tabs.values() if tab is not own]
        active = [tab for tab in others if time.monotonic() - tab.asked_s < _RESERVED_FOR_S]
        return {bout_id for tab in active for bout_id in (*tab.on_screen, *tab.ready)}
