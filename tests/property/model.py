"""What should happen, said without any of Tideward's code.

Which objects exist and whose they are is decided here. What their fields hold is decided by `kubectl apply`
on a twin; only the deliberate differences from it are here.
"""

from dataclasses import dataclass, field

from tests.property.objects import AUTOSCALER, KEEP, KINDS, MISSPELT, OPTIONS, REPLICAS, SECRET, SERVICE

PROJECTS = {"a": "blue", "b": "blue", "c": "red"}
APPS = tuple(PROJECTS)


@dataclass
class Live:
    """What is known of an object that exists."""

    uid: str = ""
    marked_for: str | None = None
    deployed_by: str | None = None
    """Tideward or Argo CD, if one of them applied it. A mark alone proves nothing."""
    synced: dict = field(default_factory=dict)
    """The slots of the last manifest that came from Git."""
    last_applied: dict | None = None
    """The slots in the twin's last-applied annotation."""
    held: dict = field(default_factory=dict)
    """The slots that still have the value that a controller gave them."""

    def saw(self, twin):
        self.held = {slot: value for slot, value in self.held.items() if slot.read(twin) == value}


@dataclass
class Model:
    git: dict = field(default_factory=lambda: {kind: {} for kind in KINDS})
    """The slots of each kind's manifest."""
    declarers: dict = field(default_factory=lambda: {kind: set() for kind in KINDS})
    live: dict = field(default_factory=dict)

    def declared_by(self, app):
        return [kind for kind in KINDS if app in self.declarers[kind]]

    def existing(self):
        return [kind for kind in KINDS if kind in self.live]

    def deployed_for(self, app):
        found = ((kind, self.live[kind]) for kind in self.existing())
        return [kind for kind, live in found if live.marked_for == app and live.deployed_by]

    def left_git(self, app):
        return [kind for kind in self.deployed_for(app) if app not in self.declarers[kind]]

    def is_refused(self, app):
        """Whether its sync would take an object from another project's Application that still declares it."""
        return any(
            PROJECTS[other] != PROJECTS[app] and kind in self.deployed_for(other)
            for kind in self.declared_by(app)
            for other in self.declarers[kind]
        )

    def reason_to_stay(self, kind, app, twin, option):
        """The invariant that keeps an object from a prune (`Prune=false`) or a cascade (`Delete=false`)."""
        if self.declarers[kind] - {app}:
            return "handover"
        return "protection" if OPTIONS.read(twin) == option or KEEP.read(twin) else None

    def spared(self, kind, app):
        """The slots that `kubectl apply` would remove, and Tideward leaves."""
        live, wanted = self.live[kind], self.git[kind]
        autoscaled = AUTOSCALER in self.live or app in self.declarers[AUTOSCALER]
        return {
            slot
            for slot in live.last_applied or {}
            if slot not in wanted
            and (
                slot in live.held
                or (slot == REPLICAS and autoscaled)
                or (kind == SECRET and slot in SECRET.slots and slot not in live.synced)
            )
        }

    def healed(self, kind, twin):
        """The list items that `kubectl apply` would leave or stumble over, and Tideward removes."""
        live, wanted = self.live[kind], self.git[kind]
        earlier = [*live.synced.items(), *(live.last_applied or {}).items()]
        if kind == SERVICE:
            numbers = dict(earlier) | wanted
            return {slot for slot, number in numbers.items() if slot.item and slot.read(twin) != number}
        if any(
            slot.item and slot.read(twin) is None and MISSPELT.read(twin) == value for slot, value in earlier
        ):
            return {MISSPELT}
        return set()
